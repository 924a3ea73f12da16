package ringway;

import java.lang.ref.Reference;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/**
 * Follows rings on a thread of its own, which does not keep the JVM alive. It is thread-safe: make one, and share it.
 *
 * <p>Close it as the program stops, so that it leaves the lists of followers at once.
 */
public final class Client implements AutoCloseable {
    private final long handle;
    private final Listeners listeners = new Listeners();

    private Client(Map<String, Object> options) {
        handle = Native.ownedBy(this, Native.open(Json.of(options)));
        try {
            listeners.start(Native.events(handle));
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /**
     * Begins to set up a client.
     *
     * @param url the server, or its replicas with commas between: http://HOST:PORT, https://HOST:PORT or unix:PATH
     */
    public static Builder builder(String url) {
        return new Builder(url);
    }

    /**
     * Follows a ring from now on. This waits for its first copy, from a server or else from the cache folder.
     *
     * @throws UnknownRingException if there is no such ring
     * @throws TokenRefusedException if the token may not read it
     * @throws UnavailableException if no server answers, and there is no copy
     */
    public Ring ring(String name) {
        try {
            return new Ring(name, Native.ring(handle, Keys.of(name)), listeners);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /**
     * Puts a node in a ring, and sends its heartbeats for as long as the JVM runs and this client is open. It throws
     * if the server refuses the node. If none answers, it returns and keeps trying. On a data ring a new node is
     * pending, and holds nothing until a handoff adds it.
     */
    public Registration register(String ring, Member member) {
        try {
            return new Registration(Native.register(handle, Keys.of(ring), member.json()));
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Stops following and sending heartbeats. It and its rings throw {@link IllegalStateException} from then on. */
    @Override
    public void close() {
        try {
            listeners.clear();
            Native.close(handle);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** The settings of a client. */
    public static final class Builder {
        private final Map<String, Object> options = new HashMap<>();

        private Builder(String url) {
            options.put("url", url);
        }

        /** Sends this token, unless it is null. A read token is enough to look up keys; registering takes a member's. */
        public Builder token(String token) {
            return with("token", token);
        }

        /** Keeps each ring in this folder, and starts from there while ringway is away. */
        public Builder cacheDir(Path folder) {
            return with("cache_dir", folder.toString());
        }

        /** Trusts the authority in this PEM file, in place of the system's. */
        public Builder caCert(Path file) {
            return with("ca_cert", file.toString());
        }

        /** Sets for how long this process stays on the lists of followers if it is not closed. The default is 300 s. */
        public Builder lease(Duration lease) {
            return with("lease_seconds", lease.toSeconds());
        }

        /** Checks the settings and starts the client. No server is called yet. */
        public Client build() {
            return new Client(options);
        }

        private Builder with(String name, Object value) {
            options.put(name, value);
            return this;
        }
    }
}
