package redis_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/testenv"
)

const (
	orgCount     = 16
	userLimit    = 3
	callsPerUser = 12
)

// hierarchy gives each org a wide limit and its users a tight one, in the algorithm that the
// request names. The two counters share a slot.
func hierarchy() string {
	var limits strings.Builder
	for _, name := range algorithms.Names()[:algorithms.LeakyBucket] {
		fmt.Fprintf(&limits, `
  - {name: org, when: {algorithm: %[1]s}, algorithm: %[1]s, per: [org], rate: 50000/87600h}
  - {name: user, when: {algorithm: %[1]s}, algorithm: %[1]s, per: [org, user], rate: %[2]d/87600h}`, name, userLimit)
	}
	return limits.String()
}

// org is a steady caller, whose users come one after another and ask for too much.
type org struct {
	attributes string
	onVictim   bool

	calls, admitted, degraded atomic.Int64
}

// call runs until ctx ends. A user may get its limit from Redis, from memory, and from a Redis
// that has forgotten it, and no more. Where no server fails it gets exactly its limit.
func (o *org) call(ctx context.Context, r *replica, exact bool) {
	for user := 0; ctx.Err() == nil; user++ {
		admitted := 0
		for range callsPerUser {
			d := r.ask(descriptors.Take, fmt.Sprintf("%s user=%d", o.attributes, user))
			if d.Err != nil {
				r.t.Errorf("%s: %v", o.attributes, d.Err)
			}
			if d.Allowed {
				admitted++
			}
			if d.Degraded {
				o.degraded.Add(1)
			}
			o.calls.Add(1)
			time.Sleep(20 * time.Millisecond)
		}
		o.admitted.Add(int64(admitted))
		if admitted > 3*userLimit || (exact && admitted != userLimit) {
			r.t.Errorf("%s: user %d had %d admitted, on a limit of %d", o.attributes, user, admitted, userLimit)
		}
	}
}

func TestEveryCallIsAnsweredAndLimitedThroughEachFault(t *testing.T) {
	t.Parallel()
	for _, fault := range testenv.Faults() {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			outage := fault.Stage(t)
			s := setup{limits: hierarchy(), Options: redis.Options{URL: outage.URL, Mode: redis.Mode(outage.Mode)}}
			if strings.Contains(fault.Name, "frozen") {
				s.Timeout = 2 * time.Second
			}
			r := s.start(t)
			orgs := placeOrgs(r, outage.Victim)

			ctx, stop := context.WithCancel(t.Context())
			var callers sync.WaitGroup
			defer callers.Wait()
			defer stop()
			for _, o := range orgs {
				callers.Go(func() { o.call(ctx, r, !o.onVictim) })
			}
			awaitTraffic(t, orgs)
			outage.Begin()
			awaitTraffic(t, orgs)
			outage.End()
			testenv.Eventually(t, func() error {
				if degraded := awaitTraffic(t, orgs); degraded > 0 {
					return fmt.Errorf("%d more calls were degraded", degraded)
				}
				return nil
			})
			stop()
			callers.Wait()

			for _, o := range orgs {
				if degraded := o.degraded.Load(); o.onVictim != (degraded > 0) {
					t.Errorf("%s had %d calls degraded; on the failed server: %t", o.attributes, degraded, o.onVictim)
				}
				if !o.onVictim {
					r.awaitUsed(o.attributes, 1+o.admitted.Load())
				}
			}
		})
	}
}

// placeOrgs charges each org once, and so learns whether it lives on victim.
func placeOrgs(r *replica, victim *testenv.RedisServer) []*org {
	keys := func() any {
		if victim == nil {
			return 0
		}
		return victim.Do("DBSIZE")
	}
	orgs, hit := make([]*org, orgCount), false
	for i := range orgs {
		o := &org{attributes: fmt.Sprintf("org=%d algorithm=%v", i, algorithms.Algorithm(i)%algorithms.LeakyBucket)}
		before := keys()
		r.takes(o.attributes, "allowed")
		o.onVictim = keys() != before
		orgs[i], hit = o, hit || o.onVictim
	}
	if victim != nil && !hit {
		r.t.Fatal("no org lives on the server that will fail")
	}
	return orgs
}

// awaitTraffic waits until every org has seen a user come and go, and returns how many calls
// were degraded meanwhile.
func awaitTraffic(t *testing.T, orgs []*org) (degraded int64) {
	goals := make([]int64, len(orgs))
	for i, o := range orgs {
		goals[i], degraded = o.calls.Load()+2*callsPerUser, degraded-o.degraded.Load()
	}
	for i, o := range orgs {
		testenv.Eventually(t, func() error {
			if o.calls.Load() < goals[i] {
				return fmt.Errorf("the calls of %s are stuck", o.attributes)
			}
			return nil
		})
	}
	for _, o := range orgs {
		degraded += o.degraded.Load()
	}
	return degraded
}

func TestCutAfterTheScriptRanChargesOnce(t *testing.T) {
	t.Parallel()
	lostRecords := map[descriptors.Mode]int64{descriptors.Take: 0, descriptors.Record: 1} //nolint:exhaustive // the modes that add cost
	for mode, lost := range lostRecords {
		network := testenv.Relay(t, testenv.Redis(t).Addr)
		r := at("redis://" + network.Addr).start(t)
		r.takes("user=a", "allowed")
		network.CutAtNextReply()
		if got := outcome(r.ask(mode, "user=a")); got != "~allowed" {
			t.Errorf("the call that was cut: %s, want ~allowed", got)
		}
		r.awaitUsed("user=a", 2)
		r.wantRecords(0, lost) // nobody knows that it arrived
	}
}

func TestStartsWithoutRedisAndPicksItUp(t *testing.T) {
	t.Parallel()
	for mode, stage := range map[redis.Mode]func(*testing.T) (string, *testenv.RedisServer){
		redis.Standalone: func(t *testing.T) (string, *testenv.RedisServer) { s := testenv.Redis(t); return s.URL, s },
		redis.Sentinel:   func(t *testing.T) (string, *testenv.RedisServer) { g := testenv.Sentinel(t); return g.URL, g.Sentinel },
		redis.Cluster: func(t *testing.T) (string, *testenv.RedisServer) {
			seed := testenv.Cluster(t, 2, 0).Primaries[0]
			return seed.URL, seed
		},
	} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			url, server := stage(t)
			server.Kill()
			r := setup{Options: redis.Options{URL: url, Mode: mode}}.start(t)
			r.awaitLog("Redis node failed") // before any call
			r.takes("user=a", "~allowed ~allowed ~allowed ~refused")
			r.ask(descriptors.Record, "user=b")
			server.Restart()
			r.awaitUsed("user=a", 3)
			r.awaitUsed("user=b", 1)
		})
	}
}

func TestFrozenRedisIsNotWaitedForPastTheDeadline(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := setup{Options: redis.Options{URL: server.URL, Timeout: time.Hour}}.start(t)
	r.takes("user=a", "allowed")
	server.Freeze()
	defer server.Thaw()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if got := outcome(r.DecideOne(ctx, request(descriptors.Take, "user=a"))); got != "~allowed" {
		t.Errorf("got %s, want ~allowed", got)
	}
}

func TestCallsPastTheCapAreDecidedAtOnceAndSpareRedis(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := setup{Options: redis.Options{URL: server.URL, Timeout: time.Hour}, maxInFlight: 2}.start(t)
	r.awaitRecovery()
	server.Freeze()
	outcomes := make(chan string)
	for range 4 {
		go func() { outcomes <- outcome(r.ask(descriptors.Take, "user=a")) }()
	}
	shed := <-outcomes + " " + <-outcomes
	r.ask(descriptors.Record, "user=b")
	server.Thaw()
	if waited := <-outcomes + " " + <-outcomes; shed != "~allowed ~allowed" || waited != "allowed allowed" {
		t.Errorf("the calls past the cap were %s and the others %s", shed, waited)
	}
	r.awaitUsed("user=b", 1)
	r.awaitUsed("user=a", 4)
}

func TestUnreadableKeyDegradesOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := setup{Options: redis.Options{URL: server.URL}, limits: `[{name: user, per: [user], rate: 3/1h, algorithm: sliding_log}]`}.start(t)
	r.takes("user=a", "allowed")
	server.Do("SET", server.Do("RANDOMKEY"), "written by somebody else")
	for _, want := range []string{"~allowed", "~allowed", "~refused"} {
		r.takes("user=a", want)
		r.takes("user=b", "allowed")
	}
	r.awaitLog("WRONGTYPE")
}

func TestSlotWithoutAnOwnerDegradesOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	node := testenv.Cluster(t, 1, 0, "--cluster-require-full-coverage", "no").Primaries[0]
	r := setup{Options: redis.Options{URL: node.URL, Mode: redis.Cluster}}.start(t)
	r.takes("user=a", "allowed")
	node.Do("CLUSTER", "DELSLOTS", node.Do("CLUSTER", "KEYSLOT", node.Do("RANDOMKEY")))
	for _, want := range []string{"~allowed", "~allowed", "~refused"} {
		r.takes("user=a", want)
		r.takes("user=b", "allowed")
	}
}
