// Tour goes through the API with the generated client. It creates the ring that its argument names.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	rw "example.com/tour/ringway_client"
)

const (
	node = "unix:/run/cache d.sock"
	key  = "a+b c/é&d"
)

func main() {
	configuration := rw.NewConfiguration()
	configuration.Servers = rw.ServerConfigurations{{URL: cmp.Or(os.Getenv("RINGWAY_URL"), "http://127.0.0.1:7464")}}
	api := rw.NewAPIClient(configuration)
	ctx := context.WithValue(context.Background(), rw.ContextAccessToken, os.Getenv("RINGWAY_TOKEN"))

	ring, keys := os.Args[1], make([]string, 25)
	for i := range keys {
		keys[i] = fmt.Sprintf("user:%d", i)
	}
	define(ctx, api, ring)
	lookUp(ctx, api.LookupsAPI, ring, keys)
	planMigration(ctx, api, ring, keys)
	changeAndUndo(ctx, api, ring)
}

func define(ctx context.Context, api *rw.APIClient, ring string) {
	definition := rw.RingInput{Algorithm: rw.ALGORITHM_KETAMA.Ptr(), Copies: rw.PtrInt64(2)}
	for n := 1; n <= 3; n++ {
		definition.Nodes = append(definition.Nodes, rw.NodeInput{
			Id:      rw.PtrString(fmt.Sprintf("cache-%d", n)),
			Address: rw.PtrString(fmt.Sprintf("10.0.0.%d:6379", n)),
			Meta:    map[string]string{"rack": "r4"},
		})
	}
	put := api.RingsAPI.PutRing(ctx, ring)
	fmt.Println("created:", must(put.RingInput(definition).IfNoneMatch("*").Execute()).Version)

	read, response, err := api.RingsAPI.GetRing(ctx, ring).Execute()
	check(err)
	etag := response.Header.Get("ETag")
	_, response, err = api.RingsAPI.GetRing(ctx, ring).IfNoneMatch(etag).Execute()
	showRefusal(response, err)

	// A Ring's JSON is a valid RingInput.
	var same rw.RingInput
	text, err := json.Marshal(read)
	check(errors.Join(err, json.Unmarshal(text, &same)))
	sendBack := put.RingInput(same).IfMatch(etag)
	fmt.Println("sent back:", must(sendBack.Execute()).Version)

	change := rw.PreviewRequest{Add: []rw.NodeInput{{Id: rw.PtrString(node)}}}
	fmt.Printf("would move: %.4f\n", must(api.ChangesAPI.Preview(ctx, ring).PreviewRequest(change).Execute()).Moved)
	// An address and a space look like a pasted line, which the server takes only with force.
	must(api.NodesAPI.PutNode(ctx, ring, node).Force(true).NodeInput(rw.NodeInput{TtlSeconds: rw.PtrInt64(600)}).Execute())
	_, err = api.NodesAPI.Heartbeat(ctx, ring, node).Execute()
	check(err)
	registered := must(api.NodesAPI.GetNode(ctx, ring, node).Execute())
	fmt.Println("registered:", registered.Id, registered.State)
	_, response, err = sendBack.Execute()
	showRefusal(response, err)
}

func lookUp(ctx context.Context, api *rw.LookupsAPIService, ring string, keys []string) {
	fmt.Println("address:", must(api.Lookup(ctx, ring).Key(key).As(rw.NODEFIELD_ADDRESS).Execute()).Node)
	fmt.Println("list:", words(must(api.LookupList(ctx, ring).Key(key).N(3).Execute()).Nodes))
	batch := api.LookupBatch(ctx, ring).LookupBatchRequest(rw.LookupBatchRequest{Keys: keys})
	fmt.Println("batch:", words(must(batch.Execute()).Nodes))
	lists := api.LookupListBatch(ctx, ring).LookupListBatchRequest(rw.LookupListBatchRequest{Keys: keys})
	fmt.Println("last list:", words(must(lists.Execute()).Lists[len(keys)-1]))
	assign := api.Assign(ctx, ring).AssignRequest(rw.AssignRequest{Keys: keys, MaxLoad: rw.PtrFloat64(1.1)})
	fmt.Println("assigned:", words(must(assign.Execute()).Nodes))
	fmt.Println("key hash:", must(api.GetPoints(ctx, ring).Execute()).KeyHash)
}

func planMigration(ctx context.Context, api *rw.APIClient, ring string, keys []string) {
	fmt.Println("tracked:", must(api.KeysAPI.ChangeKeys(ctx, ring).KeyChanges(rw.KeyChanges{Add: keys}).Execute()).Total)
	var held []string
	for _, tracked := range must(api.KeysAPI.ListKeys(ctx, ring).Node(node).Execute()).Keys {
		held = append(held, tracked.Key)
	}
	fmt.Println("held:", words(held))

	for request := api.KeysAPI.ListMoves(ctx, ring).From(1).Limit(4); ; {
		page := must(request.Execute())
		for _, move := range page.Moves {
			fmt.Println("move:", move.Key, words(move.From), "->", words(move.To))
		}
		if page.GetNext() == "" {
			break
		}
		request = request.After(page.GetNext())
	}
	fmt.Printf("moved: %.4f\n", must(api.ChangesAPI.GetDiff(ctx, ring).From(1).Execute()).Moved)
	fmt.Printf("max load: %.4f\n", must(api.ChangesAPI.GetBalance(ctx, ring).Execute()).MaxLoad)
}

func changeAndUndo(ctx context.Context, api *rw.APIClient, ring string) {
	nodes := api.NodesAPI
	down := rw.NodeInput{State: rw.NODESTATE_DOWN.Ptr()}
	fmt.Println("patched:", must(nodes.PatchNode(ctx, ring, node).NodeInput(down).Execute()).State)
	fmt.Println("deleted:", must(nodes.DeleteNode(ctx, ring, node).Execute()).Id)
	showRefusal(nodes.Heartbeat(ctx, ring, node).Execute())
	removal := rw.NodeChanges{Remove: []string{"cache-1", node}}
	fmt.Println("missing:", words(must(nodes.ChangeNodes(ctx, ring).NodeChanges(removal).Execute()).Missing))
	must(api.ChangesAPI.Rollback(ctx, ring).RollbackRequest(rw.RollbackRequest{Version: 1}).Execute())

	var ids, history []string
	for _, member := range must(nodes.ListNodes(ctx, ring).Execute()).Nodes {
		ids = append(ids, member.Id)
	}
	fmt.Println("nodes:", words(ids))
	for _, entry := range must(api.ChangesAPI.GetHistory(ctx, ring).Execute()).Versions {
		history = append(history, fmt.Sprintf("%d@%d", entry.Version, entry.At.Unix()))
	}
	fmt.Println("history:", words(history))
}

func showRefusal(response *http.Response, err error) {
	var refusal *rw.GenericOpenAPIError
	if !errors.As(err, &refusal) {
		check(err)
		return
	}
	// The client reports a 304 as an error too, which has no body.
	code := "not modified"
	if problem, ok := refusal.Model().(rw.Problem); ok {
		code = problem.Code
	}
	fmt.Println("refused:", response.StatusCode, code)
}

func must[T any](answer T, _ *http.Response, err error) T {
	check(err)
	return answer
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func words(items []string) string {
	return strings.Join(items, " ")
}
