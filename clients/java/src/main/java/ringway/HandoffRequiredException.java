package ringway;

/** The registration would move a data ring's keys, as a holder's new weight or zone does. */
public final class HandoffRequiredException extends RingwayException {
    private static final long serialVersionUID = 1;

    HandoffRequiredException(String message) {
        super(message);
    }
}
