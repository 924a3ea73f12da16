import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.stream.Stream;
import ringway.Client;
import ringway.Node;
import ringway.Ring;

/** Java's part of ../libraries.py. Each contender has its own loop, so that the JIT can inline each. */
final class Lookups {
    private static final int BATCH = 1000, THREADS = 8, CALLS = 500, WARM_UP = 30;
    private static final String TOKEN = System.getenv("RINGWAY_TOKEN");

    private record Contender(String name, Function<String[], Object[]> answers) {}

    private final TreeMap<Long, String> points = new TreeMap<>();
    private final Ring ring;
    private final int rounds;

    private Lookups(Ring ring, int rounds) {
        this.ring = ring;
        this.rounds = rounds;
        MessageDigest md5 = md5();
        for (Node node : ring.nodes()) {
            for (int i = 0; i < 160; i++) {
                points.put(Baseline.point(md5.digest((node.id() + i / 4).getBytes(UTF_8)), i % 4), node.id());
            }
        }
    }

    private static MessageDigest md5() {
        try {
            return MessageDigest.getInstance("MD5");
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** As in Baseline, which keeps its digest where Dubbo makes one for each call. */
    private Object[] dubbo(String[] keys) {
        Object[] owners = new Object[keys.length];
        MessageDigest md5 = md5();
        for (int i = 0; i < keys.length; i++) {
            Map.Entry<Long, String> hit = points.ceilingEntry(Baseline.point(md5.digest(keys[i].getBytes(UTF_8)), 0));
            owners[i] = (hit == null ? points.firstEntry() : hit).getValue();
        }
        return owners;
    }

    /** Dubbo has no lists. This walks on round its circle. */
    private Object[] dubboLists(String[] keys) {
        Object[] lists = new Object[keys.length];
        MessageDigest md5 = md5();
        for (int i = 0; i < keys.length; i++) {
            List<String> list = new ArrayList<>(3);
            var walk = points.tailMap(Baseline.point(md5.digest(keys[i].getBytes(UTF_8)), 0)).values().iterator();
            while (list.size() < 3) {
                walk = walk.hasNext() ? walk : points.values().iterator();
                String node = walk.next();
                if (!list.contains(node)) {
                    list.add(node);
                }
            }
            lists[i] = list;
        }
        return lists;
    }

    private Object[] lookup(String[] keys) {
        Object[] owners = new Object[keys.length];
        for (int i = 0; i < keys.length; i++) {
            owners[i] = ring.lookup(keys[i]);
        }
        return owners;
    }

    private Object[] firstHolders(String[] keys) {
        Object[] owners = new Object[keys.length];
        for (int i = 0; i < keys.length; i++) {
            owners[i] = ring.holders(keys[i]).write().get(0);
        }
        return owners;
    }

    private Object[] batch(String[] keys) {
        List<String> owners = new ArrayList<>(keys.length);
        for (int start = 0; start < keys.length; start += BATCH) {
            owners.addAll(ring.lookupMany(Arrays.asList(keys).subList(start, Math.min(start + BATCH, keys.length))));
        }
        return owners.toArray();
    }

    private static Function<String[], Object[]> each(Function<String, Object> call) {
        return keys -> Stream.of(keys).map(call).toArray();
    }

    private static Function<String[], Object[]> onThreads(Function<String[], Object[]> contender) {
        Executor threads = task -> new Thread(task).start();
        return keys -> {
            String[] share = Arrays.copyOf(keys, keys.length / THREADS);
            return Stream.generate(() -> CompletableFuture.supplyAsync(() -> contender.apply(share), threads))
                    .limit(THREADS).toList().stream().map(CompletableFuture::join).toArray();
        };
    }

    /** HttpURLConnection keeps its connection, and is quicker than HttpClient. */
    private Object byHttp(String port, String key) {
        try {
            String path = "/v1/rings/" + ring.name() + "/lookup?key=" + URLEncoder.encode(key, UTF_8);
            var connection = URI.create("http://127.0.0.1:" + port + path).toURL().openConnection();
            if (TOKEN != null) {
                connection.setRequestProperty("Authorization", "Bearer " + TOKEN);
            }
            try (var body = connection.getInputStream()) {
                return new String(body.readAllBytes(), UTF_8).split("\"")[3];
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private void race(String work, String[] keys, Contender... contenders) {
        Object[] expected = contenders[0].answers.apply(keys);
        if (!Stream.of(contenders).allMatch(each -> Arrays.deepEquals(each.answers.apply(keys), expected))) {
            throw new AssertionError("the answers differ: " + work);
        }
        for (int round = -WARM_UP; round < rounds; round++) {
            StringJoiner costs = new StringJoiner(", ", "[\"" + work + "\", {", "}]");
            for (Contender contender : contenders) {
                contender.answers.apply(keys);
                long began = System.nanoTime();
                contender.answers.apply(keys);
                double cost = (double) (System.nanoTime() - began) / keys.length;
                costs.add("\"" + contender.name + "\": " + cost);
            }
            if (round >= 0) {
                System.out.println(costs);
            }
        }
    }

    public static void main(String[] args) throws IOException {
        Ring ring = Client.builder("http://127.0.0.1:" + args[0]).token(TOKEN).build().ring(args[2]);
        String[] keys = Files.readAllLines(Path.of(args[3])).toArray(String[]::new);
        Lookups bench = new Lookups(ring, Integer.parseInt(args[4]));
        Contender lookup = new Contender("lookup", bench::lookup);
        if (args[5].equals("handoff")) {
            bench.race("handoff", keys, lookup, new Contender("holders", bench::firstHolders));
            return;
        }
        bench.race("owner", keys, new Contender("Dubbo", bench::dubbo), lookup, new Contender("batch", bench::batch));
        if (args[5].equals("all")) {
            bench.race("list of 3", keys, new Contender("TreeMap", bench::dubboLists),
                    new Contender("lookupList", each(key -> ring.lookupList(key, 3))),
                    new Contender("holders", each(key -> ring.holders(key).read())));
            String[] many = Stream.generate(() -> keys).limit(THREADS).flatMap(Stream::of).toArray(String[]::new);
            bench.race("8 threads", many, new Contender("Dubbo", onThreads(bench::dubbo)),
                    new Contender("lookup", onThreads(bench::lookup)));
            bench.race("over HTTP", Arrays.copyOf(keys, CALLS), new Contender("REST", each(key -> bench.byHttp(args[0], key))),
                    new Contender("sidecar", each(key -> bench.byHttp(args[1], key))), lookup);
        }
    }
}
