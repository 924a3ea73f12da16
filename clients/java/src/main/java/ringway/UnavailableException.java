package ringway;

/** No server answered, and there is no copy to answer from. Trying again may work. */
public final class UnavailableException extends RingwayException {
    private static final long serialVersionUID = 1;

    UnavailableException(String message) {
        super(message);
    }
}
