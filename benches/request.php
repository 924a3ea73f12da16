<?php

// A web request that needs one lookup. It answers with the owner, and the nanoseconds that finding it took.

declare(strict_types=1);

$started = hrtime(true);
if ($_GET['by'] === 'sidecar') {
    require __DIR__ . '/../examples/php/Ring.php';
    $ring = new Ringway\Ring('r');
} else {
    require __DIR__ . '/baselines/FlexihashRing.php';
    // A configuration file, which OPcache keeps as a ready array.
    $ring = new FlexihashRing(require getenv('NODES_FILE'));
}
$owner = $ring->lookup($_GET['key']);
unset($ring);
echo json_encode([$owner, hrtime(true) - $started]);
