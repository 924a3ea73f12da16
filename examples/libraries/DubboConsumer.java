import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Optional;
import java.util.Scanner;
import ringway.Client;
import ringway.NoNodesException;
import ringway.Ring;

/** Chooses the provider that Dubbo's consistent-hash balancer would, in-process. Type a name and a tenant's number. */
final class DubboConsumer {
    /** The ring's {@code arguments} say which of them count. In a {@code LoadBalance}, pass the invocation's. */
    static Optional<String> select(Ring providers, Object... arguments) {
        try {
            return Optional.of(providers.lookupNode(providers.callKey(arguments)).address());
        } catch (NoNodesException none) {
            return Optional.empty();
        }
    }

    public static void main(String[] args) {
        if (args.length != 1) {
            System.err.println("usage: DubboConsumer RING");
            System.exit(1);
        }
        String url = System.getenv().getOrDefault("RINGWAY_URL", "http://127.0.0.1:7464");
        try (Client client = Client.builder(url).token(System.getenv("RINGWAY_TOKEN")).build()) {
            Ring providers = client.ring(args[0]);
            for (Scanner calls = new Scanner(System.in, UTF_8); calls.hasNext(); ) {
                System.out.println(select(providers, calls.next(), calls.nextLong()).orElse("no provider"));
            }
        }
    }
}
