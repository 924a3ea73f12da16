"""A tour of the API through the generated client. It creates the ring that its argument names."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import ringway_client as rw

NODE = "unix:/run/cache d.sock"
KEY = "a+b c/é&d"
KEYS = [f"user:{number}" for number in range(25)]


@contextmanager
def showing_refusal() -> Iterator[None]:
    try:
        yield
    except rw.ApiException as error:
        # The client raises for a 304 too, which has no body.
        print("refused:", error.status, error.data.code if isinstance(error.data, rw.Problem) else "not modified")


def define(client: rw.ApiClient, ring: str) -> None:
    rings = rw.RingsApi(client)
    nodes = [rw.NodeInput(id=f"cache-{n}", address=f"10.0.0.{n}:6379", meta={"rack": "r4"}) for n in (1, 2, 3)]
    definition = rw.RingInput(algorithm=rw.Algorithm.KETAMA, copies=2, nodes=nodes)
    print("created:", rings.put_ring(ring, definition, if_none_match="*").version)

    read = rings.get_ring_with_http_info(ring)
    etag = {name.lower(): value for name, value in (read.headers or {}).items()}["etag"]
    with showing_refusal():
        rings.get_ring(ring, if_none_match=etag)
    same = rw.RingInput.model_validate_json(read.data.to_json())
    print("sent back:", rings.put_ring(ring, same, if_match=etag).version)

    preview = rw.ChangesApi(client).preview(ring, rw.PreviewRequest(add=[rw.NodeInput(id=NODE)]))
    print(f"would move: {preview.moved:.4f}")
    members = rw.NodesApi(client)
    # An address and a space look like a pasted line, which the server takes only with force.
    members.put_node(ring, NODE, force=True, node_input=rw.NodeInput(ttl_seconds=600))
    members.heartbeat(ring, NODE)
    node = members.get_node(ring, NODE)
    print("registered:", node.id, node.state.value)
    with showing_refusal():
        rings.put_ring(ring, same, if_match=etag)


def look_up(client: rw.ApiClient, ring: str) -> None:
    lookups = rw.LookupsApi(client)
    print("address:", lookups.lookup(ring, KEY, var_as=rw.NodeField.ADDRESS).node)
    print("list:", *lookups.lookup_list(ring, KEY, n=3).nodes)
    print("batch:", *lookups.lookup_batch(ring, rw.LookupBatchRequest(keys=KEYS)).nodes)
    print("last list:", *lookups.lookup_list_batch(ring, rw.LookupListBatchRequest(keys=KEYS)).lists[-1])
    print("assigned:", *lookups.assign(ring, rw.AssignRequest(keys=KEYS, max_load=1.1)).nodes)
    print("key hash:", lookups.get_points(ring).key_hash)


def plan_migration(client: rw.ApiClient, ring: str) -> None:
    keys, changes = rw.KeysApi(client), rw.ChangesApi(client)
    print("tracked:", keys.change_keys(ring, rw.KeyChanges(add=KEYS)).total)
    print("held:", *(tracked.key for tracked in keys.list_keys(ring, node=NODE).keys))
    after = None
    while True:
        page = keys.list_moves(ring, var_from=1, limit=4, after=after)
        for move in page.moves:
            print("move:", move.key, *move.var_from, "->", *move.to)
        if (after := page.next) is None:
            break
    print(f"moved: {changes.get_diff(ring, var_from=1).moved:.4f}")
    print(f"max load: {changes.get_balance(ring).max_load:.4f}")


def change_and_undo(client: rw.ApiClient, ring: str) -> None:
    nodes, changes = rw.NodesApi(client), rw.ChangesApi(client)
    print("patched:", nodes.patch_node(ring, NODE, rw.NodeInput(state=rw.NodeState.DOWN)).state.value)
    print("deleted:", nodes.delete_node(ring, NODE).id)
    with showing_refusal():
        nodes.heartbeat(ring, NODE)
    print("missing:", *nodes.change_nodes(ring, rw.NodeChanges(remove=["cache-1", NODE])).missing)
    changes.rollback(ring, rw.RollbackRequest(version=1))
    print("nodes:", *(node.id for node in nodes.list_nodes(ring).nodes))
    print("history:", *(f"{entry.version}@{int(entry.at.timestamp())}" for entry in changes.get_history(ring).versions))


if __name__ == "__main__":
    server = os.environ.get("RINGWAY_URL", "http://127.0.0.1:7464")
    with rw.ApiClient(rw.Configuration(host=server, access_token=os.environ.get("RINGWAY_TOKEN"))) as client:
        for step in (define, look_up, plan_migration, change_and_undo):
            step(client, sys.argv[1])
