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

/** An HTTP/1.1 connection that the worker process keeps from one PHP request to the next. */
final class Connection
{
    private const TIMEOUT_SECONDS = 5;
    // A PHP request may die with its answer unread, and the next must not take that for its own. Variables die with
    // the request but a stream's chunk size does not, so it marks an exchange under way. IDLE is PHP's default.
    private const IDLE = 8192;
    private const BUSY = 8193;

    /** @param string $address where to connect, such as `unix:///run/ringway.sock` or `tcp://127.0.0.1:7464` */
    public function __construct(private readonly string $address)
    {
    }

    /**
     * @param string $request must be safe to repeat, since the server may close a kept connection just as it is sent
     * @return array{int, string} the status and the body
     */
    public function exchange(string $request): array
    {
        return $this->attempt($request)
            ?? $this->attempt($request)
            ?? throw new \RuntimeException("ringway at $this->address gave no complete answer");
    }

    /** @return array{int, string}|null null if the connection broke */
    private function attempt(string $request): ?array
    {
        $stream = $this->claim();
        $answer = @fwrite($stream, $request) === strlen($request) ? self::readAnswer($stream) : null;
        if ($answer !== null) {
            stream_set_chunk_size($stream, self::IDLE);
            return $answer;
        }
        $timedOut = stream_get_meta_data($stream)['timed_out'];
        fclose($stream);
        return $timedOut ? throw new \RuntimeException("ringway at $this->address did not answer in time") : null;
    }

    /** @return resource the kept stream, or a new one if that is closed or was abandoned */
    private function claim()
    {
        // A negative port only names the stream. With the process id there, a forked child gets its own.
        $stream = @pfsockopen($this->address, -getmypid(), $code, $reason, self::TIMEOUT_SECONDS)
            ?: throw new \RuntimeException("ringway at $this->address cannot be reached: " . ($reason ?: 'TLS failed'));
        if (stream_set_chunk_size($stream, self::BUSY) === self::BUSY) {
            fclose($stream);
            return $this->claim();
        }
        stream_set_timeout($stream, self::TIMEOUT_SECONDS);
        return $stream;
    }

    /**
     * @param resource $stream
     * @return array{int, string}|null
     */
    private static function readAnswer($stream): ?array
    {
        $head = (string) @stream_get_line($stream, 65536, "\r\n\r\n");
        $status = (int) substr($head, strlen('HTTP/1.1 '), 3);
        $body = match (true) {
            $status === 204 => '',
            preg_match('/^content-length: *(\d+)/mi', $head, $length) === 1 => self::read($stream, (int) $length[1]),
            preg_match('/^transfer-encoding: *chunked/mi', $head) === 1 => self::readChunks($stream),
            default => null,
        };
        return $body === null ? null : [$status, $body];
    }

    /** @param resource $stream */
    private static function readChunks($stream): ?string
    {
        for ($body = ''; ($line = @fgets($stream)) !== false; $body .= substr($chunk, 0, $size)) {
            $size = intval($line, 16);
            $chunk = self::read($stream, $size + strlen("\r\n"));
            if ($chunk === null || $size === 0) {
                return $chunk === "\r\n" ? $body : null;
            }
        }
        return null;
    }

    /** @param resource $stream */
    private static function read($stream, int $length): ?string
    {
        $bytes = (string) @stream_get_contents($stream, $length);
        return strlen($bytes) === $length ? $bytes : null;
    }
}

/** A small ringway client. RINGWAY_URL names a server or a sidecar, as `http://…`, `https://…` or `unix:PATH`. */
final class Ring
{
    private readonly Connection $connection;
    private readonly string $path;
    private readonly string $headers;

    public function __construct(string $name)
    {
        $url = getenv('RINGWAY_URL') ?: 'http://127.0.0.1:7464';
        if (str_starts_with($url, 'unix:')) {
            [$address, $host, $prefix] = ['unix://' . substr($url, strlen('unix:')), 'localhost', ''];
        } elseif (preg_match('~^http(s?)://([^/@]+?)(:\d+)?(/.*)?$~', $url, $parts, PREG_UNMATCHED_AS_NULL)) {
            [, $tls, $server, $port, $prefix] = $parts;
            $address = $tls ? "tls://$server" . ($port ?? ':443') : "tcp://$server" . ($port ?? ':80');
            $host = $server . $port;
        } else {
            throw new \RuntimeException('RINGWAY_URL must be http://HOST:PORT, https://HOST:PORT or unix:PATH');
        }
        $token = getenv('RINGWAY_TOKEN');
        $this->connection = new Connection($address);
        $this->path = rtrim($prefix ?? '', '/') . '/v1/rings/' . rawurlencode($name);
        $this->headers = "Host: $host\r\n" . ($token ? "Authorization: Bearer $token\r\n" : '');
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
        $content = $body === null ? '' : json_encode($body, JSON_THROW_ON_ERROR);
        $request = "$method $this->path$path HTTP/1.1\r\n$this->headers";
        if ($method !== 'GET') {
            $request .= "Content-Type: application/json\r\nContent-Length: " . strlen($content) . "\r\n";
        }
        [$status, $text] = $this->connection->exchange("$request\r\n$content");

        $answer = $status === 204 ? [] : json_decode($text, associative: true);
        if ($status >= 300 || !is_array($answer)) {
            // A proxy in between may answer with a page of its own.
            throw new Problem($status, $answer['code'] ?? 'http_error', $answer['detail'] ?? $text);
        }
        return $answer;
    }
}
