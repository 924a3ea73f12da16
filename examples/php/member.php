<?php

// Joins a ring, looks up keys, and stays a member until it is stopped.

declare(strict_types=1);

require __DIR__ . '/Ring.php';

const TTL_SECONDS = 6;

if ($argc < 4) {
    fwrite(STDERR, "usage: member.php RING NODE KEY...\n");
    exit(1);
}
[$ring, $node, $keys] = [new Ringway\Ring($argv[1]), $argv[2], array_slice($argv, 3)];

try {
    $ring->register($node, TTL_SECONDS);
    echo "lookup: $keys[0] -> {$ring->lookup($keys[0])}\n";
    foreach ($ring->lookupBatch($keys) as $index => $owner) {
        echo "batch: $keys[$index] -> $owner\n";
    }
} catch (RuntimeException $error) {
    fwrite(STDERR, "{$error->getMessage()}\n");
    exit(1);
}

while (true) {
    // Three beats to a TTL, so that losing one does no harm.
    sleep(intdiv(TTL_SECONDS, 3));
    try {
        $ring->heartbeat($node, TTL_SECONDS);
    } catch (RuntimeException $error) {
        fwrite(STDERR, "heartbeat failed: {$error->getMessage()}\n");
    }
}
