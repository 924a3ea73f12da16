package ringway;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** One version's nodes, for turning the native part's indexes into Java's objects. It never changes. */
record View(long stamp, long version, int[] callArguments, String[] ids, Node[] nodes, Map<String, Node> byId) {
    /** Its stamp is that of no version. */
    static final View NONE = new View(-1, 0, new int[0], new String[0], new Node[0], Map.of());

    /** Reads what {@code description} in {@code src/lib.rs} writes. */
    static View of(byte[] description) {
        ByteBuffer in = ByteBuffer.wrap(description);
        long stamp = in.getLong();
        long version = in.getLong();
        int[] callArguments = new int[in.getInt()];
        Arrays.setAll(callArguments, i -> in.getInt());
        Node[] nodes = new Node[in.getInt()];
        String[] ids = new String[nodes.length];
        Map<String, Node> byId = new HashMap<>(2 * nodes.length);
        for (int i = 0; i < nodes.length; i++) {
            nodes[i] = node(in);
            ids[i] = nodes[i].id();
            byId.put(ids[i], nodes[i]);
        }
        return new View(stamp, version, callArguments, ids, nodes, byId);
    }

    List<String> idsOf(char[] indexes, int start, int end) {
        String[] found = new String[end - start];
        for (int i = start; i < end; i++) {
            found[i - start] = ids[indexes[i]];
        }
        return Arrays.asList(found);
    }

    private static Node node(ByteBuffer in) {
        String id = text(in);
        String address = text(in);
        Optional<String> zone = Optional.of(text(in)).filter(text -> !text.isEmpty());
        Node.State state = Node.State.valueOf(text(in).toUpperCase(Locale.ROOT));
        double weight = in.getDouble();
        Map<String, String> meta = new HashMap<>();
        for (int left = in.getInt(); left > 0; left--) {
            meta.put(text(in), text(in));
        }
        return new Node(id, address, weight, zone, state, Map.copyOf(meta));
    }

    private static String text(ByteBuffer in) {
        int length = in.getInt();
        String text = new String(in.array(), in.position(), length, UTF_8);
        in.position(in.position() + length);
        return text;
    }
}
