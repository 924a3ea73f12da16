// Lookup prints the owner of each line that it reads, over one kept connection.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"example.com/member/ringway"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: lookup RING < KEYS")
	}
	ring, keys := ringway.NewRing(os.Args[1]), bufio.NewScanner(os.Stdin)
	for keys.Scan() {
		if owner, err := ring.Lookup(context.Background(), keys.Text()); err != nil {
			log.Printf("lookup failed: %v", err)
		} else {
			fmt.Println(owner)
		}
	}
	if err := keys.Err(); err != nil {
		log.Fatal(err)
	}
}
