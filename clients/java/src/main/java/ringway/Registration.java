package ringway;

import java.lang.ref.Reference;

/** A node that this process keeps alive. Its heartbeats go on even if this object is not kept. It is thread-safe. */
public final class Registration implements AutoCloseable {
    private final long handle;

    Registration(long handle) {
        this.handle = Native.ownedBy(this, handle);
    }

    /** Stops the heartbeats. The node expires, and keeps its place for its return. */
    public void stop() {
        try {
            Native.stop(handle);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Stops the heartbeats and removes the node, so that its keys move at once. A data ring's holder only expires. */
    public void leave() {
        try {
            Native.leave(handle);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** The same as {@link #leave}. */
    @Override
    public void close() {
        leave();
    }
}
