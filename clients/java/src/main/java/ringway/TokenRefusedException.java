package ringway;

/** The server wants a token, does not know this one, or does not let it do this. */
public final class TokenRefusedException extends RingwayException {
    private static final long serialVersionUID = 1;

    TokenRefusedException(String message) {
        super(message);
    }
}
