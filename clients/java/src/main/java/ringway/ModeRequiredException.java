package ringway;

/** The ring gives no holders until it has a mode. Lookups still answer. */
public final class ModeRequiredException extends RingwayException {
    private static final long serialVersionUID = 1;

    ModeRequiredException(String message) {
        super(message);
    }
}
