import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** Joins a ring, looks up keys, and stays a member until it is stopped. */
final class Member {
    private static final Duration TTL = Duration.ofSeconds(6);

    public static void main(String[] args) throws IOException, InterruptedException {
        if (args.length < 3) {
            System.err.println("usage: Member RING NODE KEY...");
            System.exit(1);
        }
        Ring ring = new Ring(args[0]);
        String node = args[1];
        List<String> keys = List.of(args).subList(2, args.length);

        ring.register(node, TTL);
        System.out.println("lookup: " + keys.get(0) + " -> " + ring.lookup(keys.get(0)));
        List<String> owners = ring.lookupBatch(keys);
        for (int i = 0; i < keys.size(); i++) {
            System.out.println("batch: " + keys.get(i) + " -> " + owners.get(i));
        }

        while (true) {
            // Three beats to a TTL, so that losing one does no harm.
            Thread.sleep(TTL.dividedBy(3).toMillis());
            try {
                ring.heartbeat(node, TTL);
            } catch (IOException error) {
                System.err.println("heartbeat failed: " + error);
            }
        }
    }
}
