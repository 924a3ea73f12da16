package ringway;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Takes a client's events on a daemon thread, which ends when the client stops. */
final class Listeners {
    private static final Logger LOG = System.getLogger("ringway");

    /** Each callback's ring. */
    private final Map<Runnable, String> callbacks = new ConcurrentHashMap<>();

    void start(long events) {
        Thread thread = new Thread(() -> deliver(events), "ringway-events");
        thread.setDaemon(true);
        thread.start();
    }

    Subscription add(String ring, Runnable callback) {
        callbacks.put(callback, ring);
        return () -> callbacks.remove(callback);
    }

    void clear() {
        callbacks.clear();
    }

    private void deliver(long events) {
        try {
            for (byte[] event; (event = Native.next(events)) != null; ) {
                String[] parts = new String(event, UTF_8).split(" ", 2);
                switch (parts[0]) {
                    case "changed" -> callBack(parts[1]);
                    case "info" -> LOG.log(Level.DEBUG, parts[1]);
                    default -> LOG.log(Level.WARNING, parts[1]);
                }
            }
        } finally {
            Native.free(events);
        }
    }

    private void callBack(String changed) {
        callbacks.forEach((callback, ring) -> {
            try {
                if (ring.equals(changed)) {
                    callback.run();
                }
            } catch (RuntimeException | AssertionError | LinkageError failure) {
                LOG.log(Level.ERROR, "a callback for ring " + ring + " failed", failure);
            }
        });
    }
}
