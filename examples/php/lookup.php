<?php

// A web page that needs one lookup: /lookup.php?ring=cache&key=user:1

declare(strict_types=1);

require __DIR__ . '/Ring.php';

header('Content-Type: text/plain; charset=utf-8');
[$ring, $key] = [$_GET['ring'] ?? null, $_GET['key'] ?? null];
if (!is_string($ring) || !is_string($key)) {
    http_response_code(400);
    exit("usage: lookup.php?ring=RING&key=KEY\n");
}

try {
    echo (new Ringway\Ring($ring))->lookup($key), "\n";
} catch (RuntimeException $error) {
    http_response_code(503);
    echo $error->getMessage(), "\n";
}
