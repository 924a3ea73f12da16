import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/**
 * Keeps a {@code dubbo} ring in step with a service's providers, so that any language can ask where Dubbo's
 * consistent-hash balancer sends a call. In a Dubbo application, implement {@code NotifyListener} and take
 * {@code URL.getAddress()} in place of {@code URI.getAuthority()}.
 */
final class DubboProviders {
    private final Ring ring;
    private final List<Integer> hashArguments;
    /** A list that ringway has yet to accept, or null. */
    private volatile List<String> unsent;

    /** {@code hashArguments} is the method's {@code hash.arguments}. */
    DubboProviders(Ring ring, List<Integer> hashArguments) {
        this.ring = ring;
        this.hashArguments = List.copyOf(hashArguments);
    }

    /** Takes the whole list, as a registry sends it. A list that has not changed costs no new version. */
    public synchronized void notify(List<URI> providers) {
        unsent = providers.stream()
                // A registry says "no providers" with one empty:// URL.
                .filter(provider -> !provider.getScheme().equals("empty"))
                .map(URI::getAuthority)
                .distinct()
                // Order settles ties on a dubbo ring, so every consumer must send the same one.
                .sorted()
                .toList();
        try {
            sendProviders();
        } catch (IOException error) {
            System.err.println("the providers will be sent before the next lookup: " + error);
        }
    }

    /** The {@code host:port} for each call, given as its list of arguments. */
    List<String> select(List<List<?>> calls) throws IOException {
        if (unsent != null) {
            sendProviders();
        }
        // Dubbo hashes what Java prints for each argument.
        List<List<String>> args = calls.stream().map(call -> call.stream().map(String::valueOf).toList()).toList();
        return Json.strings(ring.call("POST", "/lookup", "{\"args\":" + Json.write(args) + "}"), "nodes");
    }

    private synchronized void sendProviders() throws IOException {
        if (unsent != null) {
            ring.call("PUT", "", """
                    {"algorithm": "dubbo", "arguments": %s, "nodes": %s}
                    """.formatted(hashArguments, Json.write(unsent)));
            unsent = null;
        }
    }

    /** Plays the registry: each argument after the ring's name is one notification, its URLs split by spaces. */
    public static void main(String[] args) throws IOException {
        if (args.length < 2) {
            System.err.println("usage: DubboProviders RING 'URL URL...'...");
            System.exit(1);
        }
        DubboProviders providers = new DubboProviders(new Ring(args[0]), List.of(0, 1));
        List<List<?>> calls = List.of(
                List.of("alice", 42), List.of("bob", 7L), List.of("carol", 1.5), Arrays.asList("dave", null));

        for (String notification : List.of(args).subList(1, args.length)) {
            providers.notify(Stream.of(notification.split(" ")).map(URI::create).toList());
            List<String> selected = providers.select(calls);
            for (int i = 0; i < calls.size(); i++) {
                System.out.println(calls.get(i) + " -> " + selected.get(i));
            }
        }
    }
}
