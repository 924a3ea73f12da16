package ringway;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** A node to register. If the ring has it already, it keeps the fields that are left out. It never changes. */
public final class Member {
    private final Map<String, Object> fields;

    private Member(Map<String, Object> fields) {
        this.fields = fields;
    }

    /** Returns a node with this id. */
    public static Member of(String id) {
        return new Member(Map.of("id", id));
    }

    /** Returns a copy that is reached at this address. */
    public Member address(String address) {
        return with("address", address);
    }

    /** Returns a copy with this weight. */
    public Member weight(double weight) {
        return with("weight", weight);
    }

    /** Returns a copy in this zone. */
    public Member zone(String zone) {
        return with("zone", zone);
    }

    /** Returns a copy with these labels. */
    public Member meta(Map<String, String> meta) {
        return with("meta", Map.copyOf(meta));
    }

    /** Returns a copy that expires this many whole seconds after its last heartbeat. The default is 15. */
    public Member ttl(Duration ttl) {
        return with("ttl_seconds", ttl.toSeconds());
    }

    /** Returns a copy that is removed once it has been expired for this long, unless it is a data ring's holder. */
    public Member forgetAfter(Duration time) {
        return with("forget_seconds", time.toSeconds());
    }

    byte[] json() {
        return Json.of(fields);
    }

    private Member with(String name, Object value) {
        Map<String, Object> more = new HashMap<>(fields);
        more.put(name, value);
        return new Member(more);
    }
}
