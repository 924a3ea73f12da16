package ringway;

/** The data ring was restored or undeleted, and gives no holders until an operator confirms it. */
public final class RingUnconfirmedException extends RingwayException {
    private static final long serialVersionUID = 1;

    RingUnconfirmedException(String message) {
        super(message);
    }
}
