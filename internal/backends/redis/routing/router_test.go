package routing

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/testenv"
)

// The tests beside the Redis store take the router through each fault. These use it alone.

// appendJob appends an x to each of its keys.
type appendJob struct {
	Route
	keys    []string
	results chan Result
}

func (j *appendJob) Abandoned() error     { return nil }
func (j *appendJob) ProbeKey() string     { return j.keys[0] + "probe" }
func (j *appendJob) Finish(result Result) { j.results <- result }

func (j *appendJob) Split() (parts []Job) {
	for _, key := range j.keys {
		parts = append(parts, &appendJob{Route: Route{Slot: j.Slot, OnlyKey: key, Size: 1}, keys: []string{key}, results: j.results})
	}
	return parts
}

var appendScript = NewScript("for _, key in ipairs(KEYS) do redis.call('APPEND', key, 'x') end return ''")

type appendCodec struct{}

func (appendCodec) Reset()                     {}
func (appendCodec) Decode([]Job, string) error { return nil }

func (appendCodec) Encode(jobs []Job) (*Script, []any) {
	args := []any{nil, nil, nil}
	for _, job := range jobs {
		for _, key := range job.(*appendJob).keys {
			args = append(args, key)
		}
	}
	args[2] = len(args) - 3
	return appendScript, args
}

func start(t *testing.T, mode Mode, url string) *Router {
	t.Helper()
	r, err := New(t.Context(), Config{
		Connection: Connection{URL: url, Mode: mode, Timeout: time.Minute},
		NewCodec:   func() Codec { return appendCodec{} },
		ProbeKey:   "probe",
		Log:        zap.NewNop(),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// send sends a job for the keys {tag}name, and returns where its results arrive.
func send(r *Router, tag string, names ...string) <-chan Result {
	job := &appendJob{Route: Route{Size: len(names)}, results: make(chan Result, len(names))}
	if r.isCluster() {
		job.Slot = Slot([]byte(tag))
	}
	for _, name := range names {
		job.keys = append(job.keys, "{"+tag+"}"+name)
	}
	r.Send(job)
	return job.results
}

func wantFate(t *testing.T, results <-chan Result, want Fate) Result {
	t.Helper()
	got := <-results
	if got.Fate != want {
		t.Fatalf("got %+v, want fate %d", got, want)
	}
	return got
}

func TestJobsRunOnceOnTheOwnerOfTheirSlot(t *testing.T) {
	t.Parallel()
	r := start(t, Cluster, testenv.Cluster(t, 2, 0).URL)
	for i := range 20 {
		tag := fmt.Sprint("tag", i)
		wantFate(t, send(r, tag, "a"), Answered)

		var value string
		err := r.Do(Slot([]byte(tag)), func(client *goredis.Client) (err error) {
			value, err = client.Get(t.Context(), "{"+tag+"}a").Result()
			return err
		})
		if value != "x" || err != nil {
			t.Errorf("%s has %q, %v, want x", tag, value, err)
		}
	}
}

func TestJobIsSplitWhileItsKeysAreOnTwoNodes(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t, 2, 0)
	r := start(t, Cluster, cluster.URL)
	wantFate(t, send(r, "tag", "old"), Answered)

	slot := Slot([]byte("tag"))
	from, to := cluster.Primaries[0], cluster.Primaries[1]
	if r.Owner(slot).Addr() == to.Addr {
		from, to = to, from
	}
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.Do("CLUSTER", "MYID"))

	results := send(r, "tag", "old", "new")
	wantFate(t, results, Answered)
	wantFate(t, results, Answered)
	if old, moved := from.Do("GET", "{tag}old"), to.Do("DBSIZE"); old != "xx" || moved != int64(1) {
		t.Errorf("the old key is %v and the new owner has %v keys, want xx and 1", old, moved)
	}
}

func TestJobIsToldWhetherItMayHaveRun(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := start(t, Standalone, server.URL)

	server.Do("LPUSH", "{tag}list", "item")
	halfDone := wantFate(t, send(r, "tag", "a", "list"), MayHaveRun)
	if !strings.Contains(halfDone.Err.Error(), "WRONGTYPE") || r.Owner(0).Err() != nil {
		t.Errorf("got %v with the breaker at %v, want WRONGTYPE and a closed breaker", halfDone.Err, r.Owner(0).Err())
	}

	server.Do("CONFIG", "SET", "maxmemory", "1")
	full := wantFate(t, send(r, "tag", "a"), NeverRan)
	if !errors.Is(full.Err, ErrFull) || r.Owner(0).Err() != nil {
		t.Errorf("got %+v with the breaker at %v, want a full node and a closed breaker", full, r.Owner(0).Err())
	}

	server.Do("CONFIG", "SET", "maxmemory", "0") // Redis 6.2 would report that first
	host, port, _ := strings.Cut(testenv.FreeAddr(t), ":")
	server.Do("REPLICAOF", host, port) // which makes it read-only
	refused := wantFate(t, send(r, "tag", "a"), NeverRan)
	if !errors.Is(refused.Err, ErrUnavailable) {
		t.Errorf("got %+v, want an unavailable node", refused)
	}

	server.Do("CONFIG", "SET", "maxmemory", "1")
	server.Do("REPLICAOF", "NO", "ONE")
	testenv.Eventually(t, r.Owner(0).Err) // though it is full

	r.Close()
	wantFate(t, send(r, "tag", "a"), NeverRan)
}
