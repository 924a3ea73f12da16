package ringway;

/** Any failure of ringway's. A bad argument, or a closed client, throws the usual exception instead. */
public class RingwayException extends RuntimeException {
    private static final long serialVersionUID = 1;

    RingwayException(String message) {
        super(message);
    }
}
