package ringway;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.Cleaner;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/**
 * The functions of {@code src/lib.rs}. A handle is an address, so its owner must stay reachable during each call.
 * Those that take a stamp give null, or -1, if it is not that of the present version.
 */
final class Native {
    private static final Cleaner CLEANER = Cleaner.create();

    static {
        load();
    }

    private Native() {}

    static native long open(byte[] options);

    static native long events(long client);

    /** Blocks. Gives an event's kind, a space and its text; or null once the client has stopped. */
    static native byte[] next(long events);

    static native void close(long client);

    static native void free(long handle);

    static native long register(long client, byte[] ring, byte[] node);

    static native void stop(long registration);

    static native void leave(long registration);

    static native long ring(long client, byte[] name);

    static native long staleness(long ring);

    /** The other way round: null if the stamp is that of the present version. */
    static native byte[] describe(long ring, long stamp);

    static native int owner(long ring, long stamp, byte[] key, int length);

    static native char[] list(long ring, long stamp, byte[] key, int length, int n);

    /**
     * Puts in {@code out} how many nodes there are to write to, then those, and then the ones to read from, as far as they
     * fit. Gives the length that they need.
     */
    static native int holders(long ring, long stamp, byte[] key, int length, char[] out, int room);

    static native char[] owners(long ring, long stamp, byte[] keys, int[] ends);

    static native byte[] join(long ring, long stamp, byte[] texts, int[] ends);

    /** Frees the handle once its owner is unreachable. Closing does not, since another thread may be using it. */
    static long ownedBy(Object owner, long handle) {
        CLEANER.register(owner, () -> free(handle));
        return handle;
    }

    /** The native part calls this with an error's kind, a space and its cause. */
    static void fail(byte[] error) {
        String[] parts = new String(error, UTF_8).split(" ", 2);
        String cause = parts[1];
        throw switch (parts[0]) {
            case "invalid_argument" -> new IllegalArgumentException(cause);
            case "closed" -> new IllegalStateException(cause);
            case "unknown_ring" ->
                    new UnknownRingException(cause + "; check the name, or create it with `ringway ring create`");
            case "token_refused" ->
                    new TokenRefusedException(cause + "; give a token that allows this to Client.builder(url).token()");
            case "no_nodes" -> new NoNodesException(cause + "; Ring.nodes() shows each node's state");
            case "unavailable" -> new UnavailableException(
                    cause + "; with Client.builder(url).cacheDir(), a ring seen before opens from disk");
            case "lease_lapsed" ->
                    new LeaseLapsedException(cause + "; fail this operation, and try again once ringway can be reached");
            case "mode_required" -> new ModeRequiredException(cause + "; set it with `ringway ring set RING --mode MODE`");
            case "ring_unconfirmed" -> new RingUnconfirmedException(
                    cause + "; check where its keys are, and then run `ringway ring confirm RING`");
            case "handoff_required" -> new HandoffRequiredException(
                    cause + "; register the node as the ring has it, or make the change with `ringway handoff run`");
            default -> new RingwayException(cause);
        };
    }

    private static void load() {
        String system = System.getProperty("os.name").split(" ")[0].toLowerCase(Locale.ROOT);
        String platform = system + "-" + System.getProperty("os.arch");
        String name = System.mapLibraryName("ringway_java");
        Path parent = Path.of(System.getProperty("ringway.tmpdir", System.getProperty("java.io.tmpdir")));
        try (InputStream library = Native.class.getResourceAsStream("native/" + platform + "/" + name)) {
            if (library == null) {
                throw new UnsatisfiedLinkError(
                        "this ringway jar was not built for " + platform + "; run clients/java/build on such a machine");
            }
            // In a folder that only this user can write to.
            Path file = Files.createTempDirectory(parent, "ringway-").resolve(name).toAbsolutePath();
            try {
                Files.copy(library, file);
                System.load(file.toString());
            } catch (UnsatisfiedLinkError error) {
                throw new IOException(error.getMessage(), error);
            } finally {
                file.toFile().delete();
                file.getParent().toFile().delete();
            }
        } catch (IOException error) {
            throw new UnsatisfiedLinkError("cannot load ringway's native library from " + parent + " (" + error
                    + "); set -Dringway.tmpdir to a folder that can be written to and run from");
        }
    }
}
