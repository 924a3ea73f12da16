package ringway;

import java.util.List;

/**
 * The nodes that hold a key. Outside a handoff or an outage, both lists are its {@code copies} holders.
 *
 * @param read any of these has the key
 * @param write a write or a delete must reach all of these, which on a data ring includes holders that are expired
 * @param version the version that they come from
 */
public record Holders(List<String> read, List<String> write, long version) {}
