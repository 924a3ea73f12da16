package ringway;

import java.util.Map;
import java.util.Optional;

/**
 * A member of a ring, as it was in one version.
 *
 * @param id the only field that is hashed
 * @param address where to reach it
 * @param weight its share of the keys, relative to the others
 * @param zone its failure domain
 * @param state whether it is an answer
 * @param meta its labels
 */
public record Node(String id, String address, double weight, Optional<String> zone, State state, Map<String, String> meta) {
    /** Only a node that is up is an answer, except that a data ring keeps its expired holders. */
    public enum State {
        /** It takes keys. */
        UP,
        /** An operator has taken it out. */
        DOWN,
        /** Its heartbeats have stopped. */
        EXPIRED,
        /** It has registered with a data ring, and holds nothing until a handoff adds it. */
        PENDING
    }
}
