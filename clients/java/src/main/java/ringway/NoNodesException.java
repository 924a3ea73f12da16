package ringway;

/** The ring has no node that is up, or all of a data ring's holders of the key are down. */
public final class NoNodesException extends RingwayException {
    private static final long serialVersionUID = 1;

    NoNodesException(String message) {
        super(message);
    }
}
