<?php

// The example's page, and some that are hard on its connection. For test_sidecar.py.

declare(strict_types=1);

ini_set('display_errors', '1');
ini_set('html_errors', '0');
if ($_SERVER['SCRIPT_NAME'] === '/lookup.php') {
    require 'php/lookup.php';
    exit;
}

require 'php/Ring.php';

$ring = new Ringway\Ring('cache');
switch ($_SERVER['SCRIPT_NAME']) {
    case '/batch':
        echo implode("\n", $ring->lookupBatch(range(1, 5_000)));
        break;
    case '/die':
        // The answer is larger than the memory left, so the request dies between its head and its body.
        $keys = range(1, 50_000);
        ini_set('memory_limit', (string) (memory_get_usage(true) + (4 << 20)));
        $ring->lookupBatch($keys);
        break;
    case '/exit':
        // The handler runs as the wait for a frozen sidecar ends, before the client can tidy up.
        pcntl_async_signals(true);
        pcntl_signal(SIGALRM, fn () => exit('exited'));
        pcntl_alarm(1);
        $ring->lookup('abandoned');
        break;
}
