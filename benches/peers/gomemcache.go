// gomemcache: prints the nanoseconds a key, and then each key's owner.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
)

func lines(name string) []string {
	text, err := os.ReadFile(name)
	if err != nil {
		log.Fatal(err)
	}
	return strings.Fields(string(text))
}

func main() {
	nodes, keys := lines(os.Args[1]), lines(os.Args[2])
	var servers memcache.ServerList
	if err := servers.SetServers(nodes...); err != nil {
		log.Fatal(err)
	}
	owners := make([]net.Addr, len(keys))
	var elapsed time.Duration
	for range 5 {
		started := time.Now()
		for at, key := range keys {
			owners[at], _ = servers.PickServer(key)
		}
		elapsed = time.Since(started)
	}
	fmt.Println(float64(elapsed) / float64(len(keys)))
	for _, owner := range owners {
		fmt.Println(owner)
	}
}
