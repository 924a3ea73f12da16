import java.lang.ref.WeakReference;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import ringway.Client;
import ringway.Holders;
import ringway.Member;
import ringway.Ring;

/** What only Java must survive. The arguments are a check's name, the server and a token. */
record Checks(String url, String token) {
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final List<Integer> KEYS = IntStream.range(0, 100).boxed().toList();

    private Client client() {
        return Client.builder(url).token(token).build();
    }

    /** Makes this version. Its ids name it, and their number varies, so that a mix of two versions shows. */
    private void change(Ring ring, int version) throws Exception {
        String nodes = IntStream.range(0, 2 + version % 2 * 200).mapToObj(n -> "\"" + version + "-" + n + "\"")
                .collect(Collectors.joining(",", "{\"copies\": 2, \"nodes\": [", "]}"));
        HttpRequest request = HttpRequest.newBuilder(URI.create(url + "/v1/rings/cache?force=true"))
                .header("Authorization", "Bearer " + token).PUT(HttpRequest.BodyPublishers.ofString(nodes)).build();
        require(HTTP.send(request, BodyHandlers.discarding()).statusCode() == 200);
        while (ring.version() < version) {
            Thread.sleep(1);
        }
    }

    private static int versionOf(String id) {
        return Integer.parseInt(id.substring(0, id.indexOf('-')));
    }

    private void race() throws Exception {
        Client client = client();
        Ring ring = client.ring("cache");
        change(ring, 2);
        List<FutureTask<Integer>> readers = new ArrayList<>();
        CountDownLatch reading = new CountDownLatch(4);
        for (int i = 0; i < 4; i++) {
            readers.add(new FutureTask<>(() -> readUntilClosed(ring, reading)));
            new Thread(readers.get(i)).start();
        }
        reading.await();
        for (int version = 3; version <= 40; version++) {
            change(ring, version);
        }
        Thread closer = new Thread(client::close);
        closer.start();
        client.close();
        closer.join();
        for (FutureTask<Integer> reader : readers) {
            require(reader.get() > 2);
        }
        refused(IllegalStateException.class, () -> ring.lookup("key"));
    }

    private static int readUntilClosed(Ring ring, CountDownLatch reading) {
        int newest = 0;
        reading.countDown();
        try {
            for (long key = 0; ; key++) {
                int version = versionOf(ring.lookup(key));
                require(version >= newest);
                newest = version;
                require(ring.lookupMany(KEYS).stream().map(Checks::versionOf).distinct().count() == 1);
                Holders holders = ring.holders("key" + key);
                require(holders.write().stream().allMatch(id -> versionOf(id) == holders.version()));
            }
        } catch (IllegalStateException closed) {
            return newest;
        }
    }

    private void collect() throws Exception {
        Client client = client();
        Ring ring = client.ring("cache");
        WeakReference<Client> weak = new WeakReference<>(client);
        client = null;
        for (int version = 2; version < 5 || weak.get() != null; version++) {
            System.gc();
            change(ring, version);
            require(versionOf(ring.lookup("key")) == version);
        }
    }

    private void junk() {
        try (Client client = client()) {
            Ring ring = client.ring("cache");
            for (Runnable call : List.<Runnable>of(() -> ring.lookup((String) null), () -> ring.lookup((byte[]) null),
                    () -> ring.lookupNode((byte[]) null), () -> ring.lookupList((byte[]) null, 1),
                    () -> ring.holders((byte[]) null), () -> ring.lookupMany(null), () -> ring.callKey((Object[]) null),
                    () -> ring.onChange(null), () -> client.ring(null), () -> client.register("cache", null))) {
                refused(NullPointerException.class, call);
            }
            for (Runnable call : List.<Runnable>of(() -> Client.builder(null).build(), () -> client.ring("\ud800"),
                    () -> Client.builder(url).lease(Duration.ZERO).build(),
                    () -> Client.builder(url).caCert(Path.of("missing.pem")).build(),
                    () -> client.register("cache", Member.of("me").weight(Double.NaN)))) {
                refused(IllegalArgumentException.class, call);
            }
            require(ring.lookup(42).equals(ring.lookup("42")));
        }
    }

    private static void refused(Class<?> expected, Runnable call) {
        try {
            call.run();
        } catch (RuntimeException error) {
            if (error.getClass() == expected) {
                return;
            }
            throw error;
        }
        throw new AssertionError("expected " + expected);
    }

    private static void require(boolean condition) {
        if (!condition) {
            throw new AssertionError();
        }
    }

    public static void main(String[] args) throws Exception {
        Checks.class.getDeclaredMethod(args[0]).invoke(new Checks(args[1], args[2]));
        System.out.println("passed");
    }
}
