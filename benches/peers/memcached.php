<?php

// PHP's Memcached: prints the nanoseconds a key, and then each key's owner.

declare(strict_types=1);

[$nodes, $keys] = array_map(fn (string $name): array => file($name, FILE_IGNORE_NEW_LINES), array_slice($argv, 1));
$client = new Memcached();
$client->setOption(Memcached::OPT_DISTRIBUTION, Memcached::DISTRIBUTION_CONSISTENT);
$client->addServers(array_map(fn (string $node): array => explode(':', $node), $nodes));
for ($pass = 0; $pass < 3; $pass++) {
    $started = hrtime(true);
    foreach ($keys as $key) {
        $client->getServerByKey($key);
    }
    $elapsed = hrtime(true) - $started;
}
echo $elapsed / count($keys);
foreach (array_map($client->getServerByKey(...), $keys) as $server) {
    echo " {$server['host']}:{$server['port']}";
}
