import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * Keeps a {@code dubbo} ring in step with a service's providers, so that any language can ask where Dubbo's
 * consistent-hash balancer sends one method's calls. In a Dubbo application, implement {@code NotifyListener} and take
 * Dubbo's {@code URL} in place of {@link Url}. Override and routing rules are not applied; the README has the limits.
 */
final class DubboProviders {
    /** The parts of a registry's URL that matter here. */
    record Url(String protocol, String address, Map<String, String> parameters) {
        static Url parse(String text) {
            URI uri = URI.create(text);
            // Dubbo hashes the address without the login, and adds no default port.
            String address = uri.getRawAuthority().replaceFirst(".*@", "").replaceFirst(":0$", "");
            return new Url(uri.getScheme(), address, parseQuery(Objects.toString(uri.getRawQuery(), "")));
        }
    }

    private final Ring ring;
    private final String method;
    private final Map<String, String> consumer;
    /** A list that ringway has yet to accept, or null. */
    private volatile List<Url> unsent;

    /** {@code consumer} holds the parameters of the consumer's reference, such as {@code hash.arguments}. */
    DubboProviders(Ring ring, String method, Map<String, String> consumer) {
        this.ring = ring;
        this.method = method;
        this.consumer = Map.copyOf(consumer);
    }

    /** Takes a category's whole list, as a registry sends it. A list that has not changed costs no new version. */
    public synchronized void notify(List<Url> urls) {
        List<Url> providers = urls.stream().filter(DubboProviders::isProvider).filter(this::hasOurProtocol).toList();
        if (providers.isEmpty()) {
            // Silence about providers changes nothing. A registry says "none" with an empty:// URL.
            return;
        }
        unsent = providers.stream()
                .filter(url -> !url.protocol().equals("empty") && isEnabled(url))
                // Order settles ties on a dubbo ring, so every consumer must send the same one.
                .sorted(Comparator.comparing(Url::address))
                .toList();
        try {
            sendProviders();
        } catch (IOException | NumberFormatException error) {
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

    /** Rules come to the same listener, marked by their category or only by their protocol. */
    private static boolean isProvider(Url url) {
        return url.parameters().getOrDefault("category", "providers").equals("providers")
                && !List.of("override", "route").contains(url.protocol());
    }

    private boolean hasOurProtocol(Url url) {
        String ours = consumer.get("protocol");
        return ours == null || url.protocol().equals("empty") || List.of(ours.split(",")).contains(url.protocol());
    }

    private static boolean isEnabled(Url url) {
        return Boolean.parseBoolean(url.parameters().getOrDefault("enabled", "true"))
                && !Boolean.parseBoolean(url.parameters().get("disabled"));
    }

    /** As in Dubbo, the method's value beats the service's, and at each level the consumer's beats the provider's. */
    private String setting(Url provider, String key, String fallback) {
        Map<String, String> merged = new HashMap<>(provider.parameters());
        merged.putAll(consumer);
        return Stream.of(method + "." + key, key, "default." + key)
                .map(merged::get).filter(Objects::nonNull).findFirst().orElse(fallback);
    }

    private synchronized void sendProviders() throws IOException {
        if (unsent == null) {
            return;
        }
        if (unsent.isEmpty()) {
            emptyTheRing();
        } else {
            // Dubbo too takes the settings from one provider, the first in its list.
            Url first = unsent.get(0);
            int points = Integer.parseInt(setting(first, "hash.nodes", "160"));
            List<Integer> arguments = Stream.of(setting(first, "hash.arguments", "0").split("\\s*,+\\s*"))
                    .map(Integer::valueOf).toList();
            List<String> nodes = unsent.stream().map(Url::address).distinct().toList();
            ring.call("PUT", "", """
                    {"algorithm": "dubbo", "points": %s, "arguments": %s, "nodes": %s}
                    """.formatted(points, arguments, Json.write(nodes)));
        }
        unsent = null;
    }

    private void emptyTheRing() throws IOException {
        try {
            // A ring created now would have the default settings, and refuse the first provider's.
            ring.call("GET", "", "");
            // ringway takes away a ring's last node only by force.
            ring.call("PUT", "?force=true", "{\"algorithm\": \"dubbo\", \"nodes\": []}");
        } catch (Ring.Problem problem) {
            if (!problem.code.equals("ring_not_found")) {
                throw problem;
            }
        }
    }

    /** A parameter with no value counts as absent. */
    private static Map<String, String> parseQuery(String query) {
        Map<String, String> parameters = new HashMap<>();
        Stream.of(query.split("&"))
                .map(pair -> pair.split("=", 2))
                .filter(pair -> pair.length == 2 && !pair[1].isEmpty())
                .forEach(pair -> parameters.put(pair[0], pair[1]));
        return parameters;
    }

    /** Plays the registry: each argument after the third is one notification, its URLs split by spaces. */
    public static void main(String[] args) throws IOException {
        if (args.length < 4) {
            System.err.println("usage: DubboProviders RING METHOD 'KEY=VALUE&...' 'URL URL...'...");
            System.exit(1);
        }
        DubboProviders providers = new DubboProviders(new Ring(args[0]), args[1], parseQuery(args[2]));
        List<List<?>> calls = List.of(
                List.of("alice", 42), List.of("bob", 7L), List.of("carol", 1.5), Arrays.asList("dave", null));

        for (String notification : List.of(args).subList(3, args.length)) {
            providers.notify(Stream.of(notification.split(" ")).filter(url -> !url.isEmpty()).map(Url::parse).toList());
            try {
                List<String> selected = providers.select(calls);
                for (int i = 0; i < calls.size(); i++) {
                    System.out.println(calls.get(i) + " -> " + selected.get(i));
                }
            } catch (Ring.Problem problem) {
                if (!List.of("no_nodes", "ring_not_found").contains(problem.code)) {
                    throw problem;
                }
                System.out.println("no provider");
            }
        }
    }
}
