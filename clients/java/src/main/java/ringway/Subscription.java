package ringway;

/** A callback's place among a ring's listeners. */
public interface Subscription extends AutoCloseable {
    /** Cancels the callback. */
    @Override
    void close();
}
