package copies_test

import (
	"strconv"
	"testing"
	"time"

	"go.uber.org/zap"

	alg "github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/copies"
	"github.com/rlsd/rlsd/internal/keys"
	"github.com/rlsd/rlsd/internal/testenv/remotetest"
)

// fleet is replicas that share a remote store, on a clock that only the test moves. The tests beside
// the Redis store take the same code through real faults.
type fleet struct {
	*testing.T
	remote    *remotetest.Remote
	replicas  []*copies.Store
	now       time.Time
	limit     alg.Limit
	fallback  backends.Fallback
	tolerance alg.Tolerance
}

// newFleet starts at midnight, with replicas that know of each other.
func newFleet(t *testing.T, replicas int, limit alg.Limit) *fleet {
	f := &fleet{T: t, now: time.Date(2030, time.March, 4, 0, 0, 0, 0, time.UTC), limit: limit, fallback: backends.UseCopy}
	f.remote = remotetest.New(f.clock)
	for range replicas {
		f.replicas = append(f.replicas, copies.New(f.remote, 3000, f.clock, zap.NewNop()))
	}
	f.announce()
	return f
}

func (f *fleet) clock() time.Time     { return f.now }
func (f *fleet) pass(d time.Duration) { f.now = f.now.Add(d) }

// announce lets every replica hear from all the others.
func (f *fleet) announce() {
	f.Helper()
	for range 2 {
		for _, replica := range f.replicas {
			if err := replica.Announce(f.Context()); err != nil {
				f.Fatal(err)
			}
		}
	}
}

// comeBack ends an outage, and has every replica deliver.
func (f *fleet) comeBack() {
	f.Helper()
	f.remote.Down = false
	for _, replica := range f.replicas {
		if err := replica.Deliver(); err != nil {
			f.Fatal(err)
		}
	}
}

func key(n int) keys.Key {
	var b keys.Builder
	b.Text(strconv.Itoa(n))
	b.EndTag()
	return b.Key()
}

// charge returns one on the counter that most tests use.
func (f *fleet) charge(op alg.Op, cost int64) backends.Charge {
	charge := alg.Charge{Limit: f.limit, Op: op, Cost: cost, Need: cost}
	return backends.Charge{Key: key(0), Tolerance: f.tolerance, Fallback: f.fallback, Charge: charge}
}

// apply applies one request through a replica, counted round the fleet, and returns its first charge.
func (f *fleet) apply(replica int, request ...backends.Charge) *backends.Charge {
	f.replicas[replica%len(f.replicas)].Apply(f.Context(), []backends.Request{request})
	return &request[0]
}

func (f *fleet) take(replica int) (admitted bool) {
	return f.apply(replica, f.charge(alg.Take, 1)).Verdict == alg.Fits
}

// takes sends each call to the replica that spread chooses, and returns how many are admitted.
func (f *fleet) takes(calls int, spread func(call int) int) (admitted int) {
	for call := range calls {
		if f.take(spread(call)) {
			admitted++
		}
	}
	return admitted
}

func inRotation(call int) int { return call }

func onReplica(n int) func(int) int { return func(int) int { return n } }

// stored returns the usage in the remote store.
func (f *fleet) stored() int {
	request := backends.Request{f.charge(alg.Inspect, 0)}
	f.remote.Counters.Apply(f.Context(), []backends.Request{request})
	return int(request[0].Answer(&request[0].Reading).Used)
}

func (f *fleet) want(what string, got, want int) {
	f.Helper()
	if got != want {
		f.Errorf("%s: got %d, want %d", what, got, want)
	}
}

// onEveryAlgorithm runs a test on a limit of each.
func onEveryAlgorithm(t *testing.T, replicas int, count int64, period alg.Micros, test func(*fleet)) {
	for algorithm := range alg.Algorithm(alg.AlgorithmCount) {
		t.Run(algorithm.String(), func(t *testing.T) {
			test(newFleet(t, replicas, alg.Limit{Algorithm: algorithm, Count: count, Burst: count, Period: period}))
		})
	}
}
