package ringway;

/** The ring has no node that is up. */
public final class NoNodesException extends RingwayException {
    private static final long serialVersionUID = 1;

    NoNodesException(String message) {
        super(message);
    }
}
