import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import ringway.Client;
import ringway.Holders;
import ringway.Member;
import ringway.Node;
import ringway.Registration;
import ringway.Ring;
import ringway.Subscription;

/** Makes the calls that {@code Driver} in harness.py sends. */
final class Driver {
    private static final HexFormat HEX = HexFormat.of();
    private static final Logger LOG = Logger.getLogger("ringway");

    private final List<String> heard = new CopyOnWriteArrayList<>();
    private Client client;
    private Ring ring;
    private Registration registration;
    private Subscription subscription;

    private Object ask(String name, Object[] values) throws Exception {
        Object key = values.length > 0 ? values[0] : null;
        return switch (name) {
            case "lookup" -> key instanceof byte[] bytes ? ring.lookup(bytes)
                    : key instanceof Long number ? ring.lookup(number) : ring.lookup(key.toString());
            case "lookupNode" -> key instanceof byte[] bytes ? ring.lookupNode(bytes) : ring.lookupNode(key.toString());
            case "list" -> {
                int n = ((Long) values[1]).intValue();
                yield key instanceof byte[] bytes ? ring.lookupList(bytes, n) : ring.lookupList(key.toString(), n);
            }
            case "many" -> ring.lookupMany(Arrays.asList(values));
            case "holders" -> key instanceof byte[] bytes ? ring.holders(bytes) : ring.holders(key.toString());
            case "callKey" -> HEX.formatHex(ring.callKey(values));
            case "digest" -> {
                var keys = IntStream.range(0, ((Long) values[1]).intValue()).mapToObj(n -> (String) key + n).toList();
                String lines = String.join("\n", ring.lookupMany(keys)) + "\n";
                yield HEX.formatHex(MessageDigest.getInstance("SHA-256").digest(lines.getBytes(UTF_8)));
            }
            case "node" -> ring.node((String) key);
            case "nodes" -> ring.nodes();
            case "version" -> ring.version();
            case "staleness" -> ring.staleness().toMillis() / 1e3;
            case "heard" -> heard;
            default -> {
                act(name, values);
                yield null;
            }
        };
    }

    private void act(String name, Object[] values) {
        switch (name) {
            case "open" -> {
                Client.Builder builder = Client.builder((String) values[0]).token((String) values[1])
                        .lease(Duration.ofSeconds((Long) values[3]));
                client = (values[2] instanceof String folder ? builder.cacheDir(Path.of(folder)) : builder).build();
            }
            case "ring" -> ring = client.ring((String) values[0]);
            case "watch" -> subscription = ring.onChange(changed -> heard.add(changed.lookup("key")));
            case "unwatch" -> subscription.close();
            case "register" -> registration = client.register((String) values[0], Member.of((String) values[1])
                    .address("10.0.0.1:80").weight(2).zone("\u00e9").meta(Map.of("k", "\"\ud83d\ude00"))
                    .ttl(Duration.ofSeconds((Long) values[2])));
            case "stop" -> registration.stop();
            case "leave" -> registration.leave();
            case "forget" -> {
                client = null;
                registration = null;
                System.gc();
            }
            case "close" -> client.close();
            default -> throw new AssertionError("there is no call " + name);
        }
    }

    private static Object valueOf(String word) {
        String[] parts = word.split(":", 2);
        return switch (parts[0]) {
            case "str" -> ByteBuffer.wrap(HEX.parseHex(parts[1])).asCharBuffer().toString();
            case "bytes" -> HEX.parseHex(parts[1]);
            case "int" -> new BigInteger(parts[1]).bitLength() < 64 ? Long.valueOf(parts[1]) : new BigInteger(parts[1]);
            case "float" -> Double.valueOf(parts[1]);
            case "bool" -> Boolean.valueOf(parts[1]);
            default -> null;
        };
    }

    private static String json(Object value) {
        if (value instanceof String text) {
            return text.chars().mapToObj(unit -> "\\u" + HEX.toHexDigits((char) unit))
                    .collect(Collectors.joining("", "\"", "\""));
        } else if (value instanceof Optional<?> optional) {
            return json(optional.orElse(null));
        } else if (value instanceof List<?> list) {
            return list.stream().map(Driver::json).collect(Collectors.joining(",", "[", "]"));
        } else if (value instanceof Map<?, ?> map) {
            return map.keySet().stream().map(name -> json(name) + ":" + json(map.get(name)))
                    .collect(Collectors.joining(",", "{", "}"));
        } else if (value instanceof Holders holders) {
            return json(Map.of("read", holders.read(), "write", holders.write(), "version", holders.version()));
        } else if (value instanceof Node node) {
            return json(Map.of("id", node.id(), "address", node.address(), "weight", node.weight(), "zone", node.zone(),
                    "state", node.state().name().toLowerCase(Locale.ROOT), "meta", node.meta()));
        }
        return String.valueOf(value);
    }

    public static void main(String[] args) throws Exception {
        LOG.setLevel(Level.SEVERE);
        Driver driver = new Driver();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            try {
                Object value = driver.ask(words[0], Arrays.stream(words).skip(1).map(Driver::valueOf).toArray());
                System.out.println(json(Map.of("value", Optional.ofNullable(value))));
            } catch (RuntimeException error) {
                System.out.println(json(Map.of("error", error.getClass().getSimpleName(), "message", error.getMessage())));
            }
        }
    }
}
