package ringway;

/** This process is out of touch, so {@code holders} might be wrong. Lookups still answer. Trying again may work. */
public final class LeaseLapsedException extends RingwayException {
    private static final long serialVersionUID = 1;

    LeaseLapsedException(String message) {
        super(message);
    }
}
