package ringway;

import java.lang.ref.Reference;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * A followed ring. Each call answers from the newest version in memory, with no lock and no wait. It is thread-safe.
 *
 * <p>A {@code String} key stands for its UTF-8, and a {@code long} for its decimal text. Any call throws
 * {@link UnknownRingException} while the ring is deleted, and {@link IllegalStateException} once its client is closed.
 * A lookup throws {@link NoNodesException} if no node is up, and {@code holders} may throw {@link LeaseLapsedException},
 * {@link ModeRequiredException} or {@link RingUnconfirmedException}.
 */
public final class Ring {
    /** Fits a count and both lists for five copies, even in a handoff. A key that needs more is asked for twice. */
    private static final int USUAL_HOLDERS_LENGTH = 16;

    private final String name;
    private final long handle;
    private final Listeners listeners;
    private volatile View view = View.NONE;

    Ring(String name, long handle, Listeners listeners) {
        this.name = name;
        this.handle = Native.ownedBy(this, handle);
        this.listeners = listeners;
    }

    /** Returns its name. */
    public String name() {
        return name;
    }

    /** Returns the version that it now answers from. */
    public long version() {
        return refresh(view).version();
    }

    /** Returns the time since a server last confirmed this copy. It is normally under 2 s. */
    public Duration staleness() {
        return ask(view -> Duration.ofMillis(Native.staleness(handle)));
    }

    /** Returns all its nodes, up or not. In a handoff, those of both sides. */
    public List<Node> nodes() {
        return List.of(refresh(view).nodes());
    }

    /** Returns the node with this id, if the ring has it. */
    public Optional<Node> node(String id) {
        return Optional.ofNullable(refresh(view).byId().get(id));
    }

    /** Returns the id of the key's owner. */
    public String lookup(String key) {
        return lookup(Keys.of(key));
    }

    /** Returns the id of the key's owner. */
    public String lookup(long key) {
        return lookup(Long.toString(key));
    }

    /** Returns the id of the key's owner. */
    public String lookup(byte[] key) {
        // As in ask, written out so that nothing is left to inlining.
        try {
            for (View seen = view; ; seen = refresh(seen)) {
                int index = Native.owner(handle, seen.stamp(), key, key.length);
                if (index >= 0) {
                    return seen.ids()[index];
                }
            }
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Returns the key's owner, with its address and other fields. */
    public Node lookupNode(String key) {
        return lookupNode(Keys.of(key));
    }

    /** Returns the key's owner, with its address and other fields. */
    public Node lookupNode(byte[] key) {
        return ask(view -> {
            int index = Native.owner(handle, view.stamp(), key, key.length);
            return index < 0 ? null : view.nodes()[index];
        });
    }

    /** Returns {@code n} distinct ids, the owner first, or all that are up if they are fewer. */
    public List<String> lookupList(String key, int n) {
        return lookupList(Keys.of(key), n);
    }

    /** Returns {@code n} distinct ids, the owner first, or all that are up if they are fewer. */
    public List<String> lookupList(byte[] key, int n) {
        return ask(view -> idsOf(view, Native.list(handle, view.stamp(), key, key.length, n)));
    }

    /**
     * Returns the owner of each key, all from one version. It is several times cheaper per key than {@code lookup}.
     *
     * @param keys each a {@code String}, a {@code byte[]} or an integer
     */
    public List<String> lookupMany(Collection<?> keys) {
        Keys packed = Keys.pack(keys.toArray());
        return ask(view -> idsOf(view, Native.owners(handle, view.stamp(), packed.bytes(), packed.ends())));
    }

    /** Returns the nodes to read the key from, and those to write it to. */
    public Holders holders(String key) {
        return holders(Keys.of(key));
    }

    /** Returns the nodes to read the key from, and those to write it to. */
    public Holders holders(byte[] key) {
        try {
            char[] nodes = new char[USUAL_HOLDERS_LENGTH];
            for (View seen = view; ; seen = refresh(seen)) {
                int length = Native.holders(handle, seen.stamp(), key, key.length, nodes, nodes.length);
                if (length > nodes.length) {
                    nodes = new char[length];
                } else if (length >= 0) {
                    int split = 1 + nodes[0];
                    return new Holders(seen.idsOf(nodes, split, length), seen.idsOf(nodes, 1, split), seen.version());
                }
            }
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Returns the key that a {@code dubbo} ring makes of a call, from what {@code String.valueOf} prints. */
    public byte[] callKey(Object... arguments) {
        return ask(view -> {
            Object[] texts = new Object[arguments.length];
            Arrays.fill(texts, "");
            for (int index : view.callArguments()) {
                if (index >= 0 && index < texts.length) {
                    texts[index] = String.valueOf(arguments[index]);
                }
            }
            Keys packed = Keys.pack(texts);
            return Native.join(handle, view.stamp(), packed.bytes(), packed.ends());
        });
    }

    /** Calls back after each change, on the client's daemon thread. */
    public Subscription onChange(Consumer<Ring> callback) {
        Objects.requireNonNull(callback, "callback");
        refresh(view);
        return listeners.add(name, () -> callback.accept(this));
    }

    @Override
    public String toString() {
        return "Ring[" + name + "]";
    }

    /** Asks again for as long as the answer is null, which means that there is a newer version. */
    private <T> T ask(Function<View, T> question) {
        try {
            for (View seen = view; ; seen = refresh(seen)) {
                T answer = question.apply(seen);
                if (answer != null) {
                    return answer;
                }
            }
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Threads that race here each build the view, which is better than waiting for one another. */
    private View refresh(View seen) {
        try {
            byte[] description = Native.describe(handle, seen.stamp());
            return description == null ? seen : (view = View.of(description));
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    private static List<String> idsOf(View view, char[] indexes) {
        return indexes == null ? null : view.idsOf(indexes, 0, indexes.length);
    }
}
