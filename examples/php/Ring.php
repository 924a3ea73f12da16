<?php

declare(strict_types=1);

namespace Ringway;

/** A refusal. Branch on `$problemCode`, which is stable; the rest is for people. */
final class Problem extends \RuntimeException
{
    public function __construct(int $status, public readonly string $problemCode, string $detail)
    {
        parent::__construct("$status $problemCode: $detail", $status);
    }
}

/** A small ringway client. */
final class Ring
{
    private readonly string $url;
    /** @var list<string> */
    private readonly array $headers;

    public function __construct(string $name)
    {
        $server = rtrim(getenv('RINGWAY_URL') ?: 'http://127.0.0.1:7464', '/');
        $token = getenv('RINGWAY_TOKEN');
        $this->url = "$server/v1/rings/" . rawurlencode($name);
        $this->headers = ['Content-Type: application/json', ...($token ? ["Authorization: Bearer $token"] : [])];
    }

    public function lookup(string $key): string
    {
        return $this->call('GET', '/lookup?key=' . rawurlencode($key))['node'];
    }

    /**
     * @param array<string|int> $keys
     * @return list<string> the owners in the order of the keys, all from one version of the ring
     */
    public function lookupBatch(array $keys): array
    {
        // An array with gaps would be encoded as an object.
        return $this->call('POST', '/lookup', ['keys' => array_values($keys)])['nodes'];
    }

    public function register(string $node, int $ttlSeconds): void
    {
        $this->call('PUT', '/nodes/' . rawurlencode($node), ['ttl_seconds' => $ttlSeconds]);
    }

    /** Keeps the node alive, registering it again if the ring has forgotten it. */
    public function heartbeat(string $node, int $ttlSeconds): void
    {
        try {
            $this->call('POST', '/nodes/' . rawurlencode($node) . '/heartbeat');
        } catch (Problem $problem) {
            if ($problem->problemCode !== 'node_not_found') {
                throw $problem;
            }
            $this->register($node, $ttlSeconds);
        }
    }

    /**
     * @param array<string, mixed>|null $body
     * @return array<string, mixed>
     */
    private function call(string $method, string $path, ?array $body = null): array
    {
        $context = stream_context_create(['http' => [
            'method' => $method,
            'header' => $this->headers,
            'content' => $body === null ? '' : json_encode($body, JSON_THROW_ON_ERROR),
            'timeout' => 5,
            // Otherwise PHP drops the body of a refusal, which says what to fix.
            'ignore_errors' => true,
        ]]);
        $stream = @fopen($this->url . $path, 'r', context: $context)
            ?: throw new \RuntimeException(error_get_last()['message'] ?? 'ringway cannot be reached');
        $status = (int) explode(' ', stream_get_meta_data($stream)['wrapper_data'][0])[1];
        $text = (string) stream_get_contents($stream);
        fclose($stream);

        $answer = $status === 204 ? [] : json_decode($text, associative: true);
        if ($status >= 300 || !is_array($answer)) {
            // A proxy in between may answer with a page of its own.
            throw new Problem($status, $answer['code'] ?? 'http_error', $answer['detail'] ?? $text);
        }
        return $answer;
    }
}
