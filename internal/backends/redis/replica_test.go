package redis_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rlsd/rlsd/internal/backends/copies"
	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/keys"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
)

func TestMain(m *testing.M) {
	redis.LogTo(zap.NewNop())
	_ = flag.Set("test.parallel", "12") // these tests wait for failovers, not for the CPU
	os.Exit(m.Run())
}

// threeEach is the limits of most tests. No test sees the end of so long a window.
const threeEach = `[{name: user, per: [user], rate: 3/87600h}]`

// setup describes a replica. Only the URL is needed.
type setup struct {
	redis.Options
	limits      string
	onFailure   descriptors.OnFailure
	maxInFlight int
}

// replica is one rlsd without its ports: a Decider on Redis. It delivers only while a test waits.
type replica struct {
	*decision.Decider
	t      *testing.T
	store  *redis.Store
	copies *copies.Store
	logs   *observer.ObservedLogs
}

func (s setup) options() redis.Options {
	o := s.Options
	o.Mode, o.Prefix = cmp.Or(o.Mode, redis.Standalone), cmp.Or(o.Prefix, redis.DefaultPrefix)
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second) // a busy machine is no fault
	return o
}

func (s setup) start(t *testing.T) *replica {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	store, err := redis.New(t.Context(), s.options(), zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now
	if s.Now != nil {
		now = s.Now
	}
	counters := copies.New(store, 1000, now, zap.New(core))
	t.Cleanup(func() {
		store.Close()
		if entries := logs.All(); t.Failed() {
			for _, entry := range entries[:min(len(entries), 20)] {
				t.Log(entry.Message, entry.ContextMap())
			}
		}
	})
	r := &replica{t: t, store: store, copies: counters, logs: logs, Decider: decision.New(counters, decision.Options{
		OnFailure: cmp.Or(s.onFailure, descriptors.FailLocal), MaxInFlight: s.maxInFlight,
	})}
	r.load(cmp.Or(s.limits, threeEach))
	return r
}

func at(url string) setup { return setup{Options: redis.Options{URL: url}} }

func (r *replica) load(limits string) {
	r.t.Helper()
	policy, err := limitfile.Load(limitfile.File{Name: "limits.yaml", Content: []byte("domain: api\nlimits: " + limits)})
	if err != nil {
		r.t.Fatal(err)
	}
	r.SetPolicy(policy)
}

// check has attributes such as "org=a user=b".
func check(attributes string) *descriptors.Check {
	check := policytest.Check(attributes)
	check.Domain = "api"
	return check
}

func request(mode descriptors.Mode, attributes string) *descriptors.Request {
	check := check(attributes)
	check.Mode = mode
	return check.Request()
}

func (r *replica) ask(mode descriptors.Mode, attributes string) *decision.Decision {
	return r.DecideOne(context.Background(), request(mode, attributes))
}

func (r *replica) inspect(attributes string) []decision.Status {
	r.t.Helper()
	counters, err := r.Inspect(context.Background(), check(attributes))
	if err != nil {
		r.t.Fatal(err)
	}
	return counters
}

// takes makes a take for each word of want, which is how it should end: allowed, refused or
// error, with a "~" before it if degraded.
func (r *replica) takes(attributes, want string) {
	r.t.Helper()
	var got []string
	for range strings.FieldsSeq(want) {
		got = append(got, outcome(r.ask(descriptors.Take, attributes)))
	}
	if got := strings.Join(got, " "); got != want {
		r.t.Fatalf("takes for %s:\n got %s\nwant %s", attributes, got, want)
	}
}

func outcome(d *decision.Decision) string {
	word := "refused"
	if d.Err != nil {
		word = "error"
	} else if d.Allowed {
		word = "allowed"
	}
	if d.Degraded {
		return "~" + word
	}
	return word
}

// awaitUsed waits until Redis answers, and the first limit has had exactly want taken from it.
func (r *replica) awaitUsed(attributes string, want int64) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if err := r.copies.Deliver(); err != nil {
			return err
		}
		counters, err := r.Inspect(context.Background(), check(attributes))
		if err != nil {
			return err
		}
		used := counters[0].Used
		if used < want {
			return fmt.Errorf("%s has used %d, want %d", attributes, used, want)
		} else if used > want {
			r.t.Fatalf("%s has used %d, want %d", attributes, used, want)
		}
		return nil
	})
}

// awaitBreaker waits until the first node's breaker is open, and returns why.
func (r *replica) awaitBreaker() (why string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		r.ask(descriptors.Peek, "org=canary user=canary")
		failure := r.store.Nodes()[0].Err
		if failure == nil {
			return errors.New("the breaker is closed")
		}
		why = failure.Error()
		return nil
	})
	return why
}

// awaitRecovery waits until Redis answers.
func (r *replica) awaitRecovery() {
	r.t.Helper()
	r.awaitUsed("org=canary user=canary", 0)
}

func (r *replica) awaitLog(text string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if !strings.Contains(fmt.Sprint(r.logs.All()), text) {
			return fmt.Errorf("nothing logged says %q", text)
		}
		return nil
	})
}

func (r *replica) wantRecords(wantUnsent int, wantLost int64) {
	r.t.Helper()
	unsent := 0
	r.copies.EachUnsent(func(_ keys.Key, charges int) { unsent += charges })
	if lost := r.copies.Stats().LostRecords; unsent != wantUnsent || lost != wantLost {
		r.t.Fatalf("%d charges are unsent and %d lost, want %d and %d", unsent, lost, wantUnsent, wantLost)
	}
}

// testClock stands still, ahead of the real time, until it is moved.
type testClock struct{ micros atomic.Int64 }

func newTestClock() *testClock {
	var c testClock
	c.micros.Store(time.Now().Add(48 * time.Hour).Truncate(24 * time.Hour).UnixMicro())
	return &c
}

func (c *testClock) now() time.Time          { return time.UnixMicro(c.micros.Load()) }
func (c *testClock) advance(d time.Duration) { c.micros.Add(d.Microseconds()) }

// batchOf returns a batch with the same request n times.
func batchOf(n int, request *descriptors.Request) *decision.Batch {
	var batch decision.Batch
	for range n {
		batch.Decisions = append(batch.Decisions, decision.Decision{Request: *request})
	}
	return &batch
}
