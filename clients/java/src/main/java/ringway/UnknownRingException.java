package ringway;

/** The ring does not exist, or has been deleted. */
public final class UnknownRingException extends RingwayException {
    private static final long serialVersionUID = 1;

    UnknownRingException(String message) {
        super(message);
    }
}
