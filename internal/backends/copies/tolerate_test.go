package copies_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	alg "github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/copies"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/testenv/remotetest"
)

const fivePercent alg.Tolerance = 500

// announceFor lets time pass while every replica announces itself as a running one does.
func (f *fleet) announceFor(d time.Duration) {
	const interval = 500 * time.Millisecond
	for range d / interval {
		f.pass(interval)
		f.announce()
	}
}

// onEveryTolerantAlgorithm runs a test on replicas that have their allowances of 5% of 1,000 a year,
// and have read the counter.
func onEveryTolerantAlgorithm(t *testing.T, replicas int, test func(*fleet)) {
	onEveryAlgorithm(t, replicas, 1000, alg.Year, func(f *fleet) {
		if f.limit.AlwaysExact() {
			f.limit.Algorithm = alg.TokenBucket
		}
		f.tolerance = fivePercent
		f.announceFor(3 * time.Second)
		for replica := range replicas {
			f.apply(replica, f.charge(alg.Peek, 0))
		}
		f.remote.Requests = 0
		test(f)
	})
}

func TestReplicaAdmitsItsAllowanceWithoutAskingAndThenAsks(t *testing.T) {
	onEveryTolerantAlgorithm(t, 3, func(f *fleet) {
		for call := range 16 {
			got := f.apply(0, f.charge(alg.Take, 1))
			if remaining := got.Answer(&got.Reading).Remaining; got.Err != nil || remaining != int64(999-call) {
				f.Fatalf("call %d has %d remaining, and the error %v", call, remaining, got.Err)
			}
		}
		f.want("trips within the allowance", f.remote.Requests, 0)
		f.take(0)
		f.want("trips past it", f.remote.Requests, 1)
		f.comeBack()
		f.want("stored", f.stored(), 17)
	})
}

func TestToleratedCostIsDeliveredWithinASecondOrAtHalfTheAllowance(t *testing.T) {
	onEveryTolerantAlgorithm(t, 1, func(f *fleet) {
		deliveredAfter := func(wait time.Duration) int {
			f.pass(wait)
			if err := f.replicas[0].DeliverDue(); err != nil {
				f.Fatal(err)
			}
			return f.stored()
		}
		f.takes(24, inRotation)
		f.want("stored at once", deliveredAfter(0), 0)
		f.want("stored later", deliveredAfter(800*time.Millisecond), 24)
		f.takes(25, inRotation)
		f.want("stored at once, at half the allowance", deliveredAfter(0), 49)
	})
}

func TestWhatOnlyRedisMayDecideGoesThere(t *testing.T) {
	for name, request := range map[string]func(*fleet) backends.Request{
		"a peek":             func(f *fleet) backends.Request { return backends.Request{f.charge(alg.Peek, 1)} },
		"a take of nothing":  func(f *fleet) backends.Request { return backends.Request{f.charge(alg.Take, 0)} },
		"a large cost":       func(f *fleet) backends.Request { return backends.Request{f.charge(alg.Take, 51)} },
		"two that are large": func(f *fleet) backends.Request { return slices.Repeat(backends.Request{f.charge(alg.Take, 26)}, 2) },
		"an unread counter": func(f *fleet) backends.Request {
			request := backends.Request{f.charge(alg.Take, 1), f.charge(alg.Take, 1)}
			request[1].Key = key(1)
			return request
		},
		"an exact limit": func(f *fleet) backends.Request {
			request := backends.Request{f.charge(alg.Take, 1), f.charge(alg.Take, 1)}
			request[1].Tolerance = 0
			return request
		},
		"a replica that cannot announce itself": func(f *fleet) backends.Request {
			f.pass(1500 * time.Millisecond)
			return backends.Request{f.charge(alg.Take, 1)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryTolerantAlgorithm(t, 1, func(f *fleet) {
				f.apply(0, request(f)...)
				f.want("trips", f.remote.Requests, 1)
				f.want("tolerated", int(f.replicas[0].Stats().Tolerated), 0)
			})
		})
	}
}

func TestNewReplicaHasNoAllowanceUntilTheOthersHaveShrunkTheirs(t *testing.T) {
	onEveryTolerantAlgorithm(t, 1, func(f *fleet) {
		f.replicas = append(f.replicas, copies.New(f.remote, 3000, f.clock, zap.NewNop()))
		f.announce()
		f.announceFor(2500 * time.Millisecond)
		f.takes(5, onReplica(1))
		f.want("trips of the new replica", f.remote.Requests, 5)
		f.announceFor(500 * time.Millisecond)
		f.takes(60, inRotation)
		f.want("trips once each has 25", f.remote.Requests, 5+10)
	})
}

func TestRefundCancelsAToleratedTake(t *testing.T) {
	onEveryTolerantAlgorithm(t, 1, func(f *fleet) {
		f.apply(0, f.charge(alg.Take, 9))
		f.apply(0, f.charge(alg.Refund, 7))
		f.comeBack()
		f.want("stored", f.stored(), 2)
	})
}

// farRemote takes 400 ms over each batch of deliveries.
type farRemote struct {
	backends.Remote
	fleet *fleet
}

func (r farRemote) Deliver(deliveries []backends.Delivery) {
	r.fleet.pass(400 * time.Millisecond)
	r.Remote.Deliver(deliveries)
}

// readAndTake has a replica read a caller's counter, and then take from it.
func (f *fleet) readAndTake(caller int, cost int64) {
	for _, ch := range []backends.Charge{f.charge(alg.Peek, 0), f.charge(alg.Take, cost)} {
		ch.Key = key(caller)
		f.apply(0, ch)
	}
}

func TestUrgentCostsDoNotHoldUpOneThatFallsDueMeanwhile(t *testing.T) {
	f := newFleet(t, 0, alg.Limit{Count: 1000, Period: alg.Year})
	f.replicas = append(f.replicas, copies.New(farRemote{Remote: f.remote, fleet: f}, 1_000_000, f.clock, zap.NewNop()))
	f.tolerance = fivePercent
	f.announceFor(4 * time.Second)
	f.readAndTake(0, 1)
	for caller := 1; caller < 7000; caller++ { // these fill four batches
		f.readAndTake(caller, 25)
	}
	f.want("stored at first", f.stored(), 0)
	if err := f.replicas[0].DeliverDue(); err != nil {
		t.Fatal(err)
	}
	f.want("stored", f.stored(), 1)
}

func TestNoToleratedCostIsLostWhenDeliveriesFallBehind(t *testing.T) {
	const callers = 60_000
	f := newFleet(t, 1, alg.Limit{Count: 1000, Period: alg.Year})
	f.tolerance = fivePercent
	f.announceFor(3 * time.Second)
	for caller := range callers {
		f.readAndTake(caller, 1)
	}
	f.comeBack()
	f.want("lost", int(f.replicas[0].Stats().LostRecords), 0)
	f.want("counters stored", f.remote.Counters.Len(), callers)
}

// churn is a simulation of a tolerant fleet whose replicas join, leave and evict their copies.
type churn struct {
	*fleet
	random *rand.Rand
	// truth is charged at once with all that is admitted.
	truth *memory.Store
	// mostOver and mostRoom are the most that a counter was past its limit, and that one had left
	// when it refused.
	mostOver, mostRoom int64
	tolerated, refused int
}

const churnCallers = 4

func (c *churn) read(store backends.Store, caller int, op alg.Op, cost int64) (used int64) {
	request := backends.Request{c.charge(op, cost)}
	request[0].Key = key(caller)
	store.Apply(c.Context(), []backends.Request{request})
	return request[0].Answer(&request[0].Reading).Used
}

func (c *churn) call(replica int) {
	caller := c.random.IntN(churnCallers)
	ch := c.charge(alg.Take, 1+int64(c.random.IntN(2)))
	ch.Key = key(caller)
	got := c.apply(replica, ch)
	if got.Err != nil {
		c.Fatal(got.Err)
	}
	if got.Verdict != alg.Fits {
		c.refused++
		c.mostRoom = max(c.mostRoom, c.limit.Count-c.read(c.truth, caller, alg.Inspect, 0)-ch.Cost+1)
		return
	}
	if got.Source == backends.Copied {
		c.tolerated++
	}
	c.mostOver = max(c.mostOver, c.read(c.truth, caller, alg.Record, ch.Cost)-c.limit.Count)
}

// replaceOrResize stops a replica cleanly, or starts one, which may have room for very few copies.
func (c *churn) replaceOrResize(usualSize int) {
	if len(c.replicas) > usualSize {
		leaving := c.random.IntN(len(c.replicas))
		c.replicas[leaving].Close()
		c.replicas = slices.Delete(c.replicas, leaving, leaving+1)
		return
	}
	maxCounters := []int{24, 3000}[c.random.IntN(2)]
	c.replicas = append(c.replicas, copies.New(c.remote, maxCounters, c.clock, zap.NewNop()))
}

// run goes in steps of 10 ms. In each, traffic says how many calls there are and where they go.
func (c *churn) run(steps int, traffic func(step int) (calls int, replica func(call int) int)) {
	usualSize := len(c.replicas)
	for step := range steps {
		c.pass(10 * time.Millisecond)
		if step%500 == 499 {
			c.replaceOrResize(usualSize)
		}
		for i, replica := range c.replicas {
			if (step+7*i)%50 == 0 {
				_ = replica.Announce(c.Context()) // Redis is up
			}
			if c.random.IntN(10) == 0 {
				_ = replica.DeliverDue()
			}
		}
		calls, replica := traffic(step)
		for call := range calls {
			c.call(replica(call))
		}
	}
	for _, replica := range c.replicas {
		replica.Close()
	}
}

func TestToleranceHoldsHoweverTrafficIsSpread(t *testing.T) {
	t.Parallel()
	const count, allowed = 1000, 50
	// Where usage lapses bit by bit, a cost that arrives late also lapses late.
	mostRoom := map[alg.Algorithm]int64{alg.FixedWindow: 0, alg.SlidingWindow: allowed, alg.SlidingLog: allowed, alg.TokenBucket: allowed} //nolint:exhaustive // a queue is always exact
	for algorithm, roomBound := range mostRoom {
		for _, replicas := range []int{1, 3, 10} {
			for _, period := range []alg.Micros{8 * alg.Second, alg.MaxPeriod} {
				r := rand.New(rand.NewPCG(uint64(replicas), uint64(algorithm)))
				for name, traffic := range map[string]func(int) (int, func(int) int){
					"even":   func(int) (int, func(int) int) { return 5, atRandom(r) },
					"skewed": func(int) (int, func(int) int) { return 5, skewed(r, replicas) },
					"bursty": func(step int) (int, func(int) int) { return 600 * max(1-step%120, 0), onReplica(r.IntN(replicas)) },
				} {
					r = rand.New(rand.NewPCG(uint64(replicas), uint64(algorithm)))
					f := newFleet(t, replicas, alg.Limit{Algorithm: algorithm, Count: count, Burst: count, Period: period})
					f.tolerance = fivePercent
					f.announceFor(3 * time.Second)
					c := &churn{fleet: f, random: r, truth: memory.New(100_000, f.clock)}
					c.run(2200, traffic)

					what := fmt.Sprintf("%s, %d replicas, %v, %s", algorithm, replicas, period.Duration(), name)
					t.Logf("%s: %d tolerated, %d refused, %d over, %d room", what, c.tolerated, c.refused, c.mostOver, c.mostRoom)
					if c.mostOver > allowed || c.mostRoom > roomBound || c.tolerated == 0 {
						t.Errorf("%s: out of bounds", what)
					}
					if period == alg.MaxPeriod {
						f.want(what+": room when refused", int(c.mostRoom), 0)
						for caller := range churnCallers {
							f.want(what+": stored", int(c.read(f.remote.Counters, caller, alg.Inspect, 0)), int(c.read(c.truth, caller, alg.Inspect, 0)))
						}
					}
				}
			}
		}
	}
}

// twoNodes is a cluster in which counter 1 has a node of its own.
type twoNodes struct {
	backends.Remote
	other backends.Remote
}

func (n twoNodes) Apply(ctx context.Context, requests []backends.Request) {
	if requests[0][0].Key == key(1) {
		n.other.Apply(ctx, requests)
	} else {
		n.Remote.Apply(ctx, requests)
	}
}

func TestToleranceHoldsThoughTheClocksOfNodesDiffer(t *testing.T) {
	for _, skew := range []time.Duration{300 * time.Millisecond, -300 * time.Millisecond} {
		f := newFleet(t, 0, alg.Limit{Count: 1000, Period: 2 * alg.Second})
		f.tolerance = fivePercent
		other := remotetest.New(func() time.Time { return f.now.Add(skew) })
		f.replicas = append(f.replicas, copies.New(twoNodes{f.remote, other}, 3000, f.clock, zap.NewNop()))
		f.announceFor(4 * time.Second)

		var admitted [3]int // in each window
		for ms := range 6000 {
			if ms%10 == 0 {
				f.announce()
				f.comeBack()
			}
			onOther := f.charge(alg.Peek, 0)
			onOther.Key = key(1)
			f.apply(0, onOther)
			admitted[ms/2000] += f.takes(3, inRotation)
			f.pass(time.Millisecond)
		}
		if slices.Min(admitted[:]) < 1000 || slices.Max(admitted[:]) > 1050 {
			t.Errorf("with clocks %v apart, the windows admitted %v", skew, admitted)
		}
	}
}
