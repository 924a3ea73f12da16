// Package ringway is a small client for a server or a sidecar.
package ringway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// Problem is a refusal. Branch on Code, which is stable; Detail is for people.
type Problem struct {
	Status int
	Code   string
	Detail string
}

func (p *Problem) Error() string {
	return fmt.Sprintf("%d %s: %s", p.Status, p.Code, p.Detail)
}

// Ring is safe for concurrent use. It keeps its connections open, so make one and share it.
type Ring struct {
	url, token string
	client     http.Client
}

// NewRing finds the server through RINGWAY_URL, which may be unix:PATH, and RINGWAY_TOKEN.
func NewRing(name string) *Ring {
	server := cmp.Or(os.Getenv("RINGWAY_URL"), "http://127.0.0.1:7464")
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// With the default of two, concurrent callers would keep connecting anew.
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// The server closes a connection that is idle for 75 s.
	transport.IdleConnTimeout = time.Minute
	if socket, ok := strings.CutPrefix(server, "unix:"); ok {
		server, transport.Proxy = "http://localhost", nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
	}
	return &Ring{
		url:    strings.TrimSuffix(server, "/") + "/v1/rings/" + url.PathEscape(name),
		token:  os.Getenv("RINGWAY_TOKEN"),
		client: http.Client{Transport: transport, Timeout: 5 * time.Second},
	}
}

// Lookup returns the id of the node that owns the key.
func (r *Ring) Lookup(ctx context.Context, key string) (string, error) {
	var answer struct{ Node string }
	err := r.call(ctx, http.MethodGet, "/lookup?key="+url.QueryEscape(key), nil, &answer)
	return answer.Node, err
}

// LookupBatch returns the owners in the order of the keys, all from one version of the ring.
// The keys must be UTF-8, since JSON carries nothing else.
func (r *Ring) LookupBatch(ctx context.Context, keys []string) ([]string, error) {
	var answer struct{ Nodes []string }
	err := r.call(ctx, http.MethodPost, "/lookup", map[string]any{"keys": keys}, &answer)
	return answer.Nodes, err
}

// Register adds a node that expires unless it sends heartbeats.
func (r *Ring) Register(ctx context.Context, node string, ttl time.Duration) error {
	fields := map[string]any{"ttl_seconds": int(ttl.Seconds())}
	return r.call(ctx, http.MethodPut, "/nodes/"+url.PathEscape(node), fields, nil)
}

// Heartbeat keeps the node alive, registering it again if the ring has forgotten it.
func (r *Ring) Heartbeat(ctx context.Context, node string, ttl time.Duration) error {
	err := r.call(ctx, http.MethodPost, "/nodes/"+url.PathEscape(node)+"/heartbeat", nil, nil)
	var problem *Problem
	if errors.As(err, &problem) && problem.Code == "node_not_found" {
		return r.Register(ctx, node, ttl)
	}
	return err
}

func (r *Ring) call(ctx context.Context, method, path string, body, answer any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, &payload)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// This sends nothing. It lets Go repeat a POST or a PUT when a kept connection turns out to be closed.
	request.Header["Idempotency-Key"] = nil
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}

	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A connection is reused only if its answer was read to the end.
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}

	if response.StatusCode >= 300 {
		var problem Problem
		// A proxy in between may answer with a page of its own.
		if json.Unmarshal(text, &problem) != nil || problem.Code == "" {
			problem = Problem{response.StatusCode, "http_error", string(text)}
		}
		return &problem
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(text, answer)
}
