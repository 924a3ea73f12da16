// Member joins a ring, looks up keys, and stays a member until it is stopped.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"example.com/member/ringway"
)

const ttl = 6 * time.Second

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: member RING NODE KEY...")
	}
	ctx, ring, node, keys := context.Background(), ringway.NewRing(os.Args[1]), os.Args[2], os.Args[3:]

	if err := ring.Register(ctx, node, ttl); err != nil {
		log.Fatal(err)
	}

	owner, err := ring.Lookup(ctx, keys[0])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("lookup: %s -> %s\n", keys[0], owner)

	owners, err := ring.LookupBatch(ctx, keys)
	if err != nil {
		log.Fatal(err)
	}
	for i, key := range keys {
		fmt.Printf("batch: %s -> %s\n", key, owners[i])
	}

	// Three beats to a TTL, so that losing one does no harm.
	for range time.Tick(ttl / 3) {
		if err := ring.Heartbeat(ctx, node, ttl); err != nil {
			log.Printf("heartbeat failed: %v", err)
		}
	}
}
