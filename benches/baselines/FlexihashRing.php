<?php

declare(strict_types=1);

/**
 * A ring placed as Flexihash's defaults place it: 64 CRC-32 points a target, sorted and then searched.
 * It has no hasher object, weights or removal, so that it does only the work that a lookup needs.
 */
final class FlexihashRing
{
    private const REPLICAS = 64;

    /** @var array<int, string> by position, in order */
    private readonly array $owners;
    /** @var list<int> */
    private readonly array $positions;

    /** @param list<string> $targets */
    public function __construct(array $targets)
    {
        $owners = [];
        foreach ($targets as $target) {
            for ($replica = 0; $replica < self::REPLICAS; $replica++) {
                $owners[crc32($target . $replica)] = $target;
            }
        }
        ksort($owners);
        $this->owners = $owners;
        $this->positions = array_keys($owners);
    }

    /** The owner of the first point strictly above the key. */
    public function lookup(string $key): string
    {
        [$hash, $low, $high] = [crc32($key), 0, count($this->positions)];
        while ($low < $high) {
            $middle = ($low + $high) >> 1;
            if ($this->positions[$middle] <= $hash) {
                $low = $middle + 1;
            } else {
                $high = $middle;
            }
        }
        return $this->owners[$this->positions[$low] ?? $this->positions[0]];
    }
}
