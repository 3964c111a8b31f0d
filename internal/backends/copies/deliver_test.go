package copies_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"go.uber.org/zap"

	alg "github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/copies"
	"github.com/rlsd/rlsd/internal/keys"
)

func TestLargeBillIsDeliveredWholeWhateverThePart(t *testing.T) {
	onEveryAlgorithm(t, 10, 1000, alg.Year, func(f *fleet) {
		f.remote.Down = true
		f.apply(0, f.charge(alg.Record, 1500))
		f.comeBack()
		f.want("stored", f.stored(), 1500)
	})
}

func TestRecordsAndRefundsOfALongOutageTakeLittleRoom(t *testing.T) {
	onEveryAlgorithm(t, 1, alg.MaxLogCount, alg.Year, func(f *fleet) {
		f.apply(0, f.charge(alg.Record, 10))
		f.remote.Down = true
		f.apply(0, f.charge(alg.Refund, 4))
		for range 5000 {
			f.pass(time.Millisecond)
			f.apply(0, f.charge(alg.Record, 5))
			f.apply(0, f.charge(alg.Refund, 3))
		}
		f.comeBack()
		f.want("stored", f.stored(), 6+5000*2)
		f.want("lost", int(f.replicas[0].Stats().LostRecords), 0)
	})
}

func TestDeliveryInDoubtIsSentAgainUntilItsReceiptMayBeGone(t *testing.T) {
	for outage, wantLost := range map[time.Duration]int{time.Minute: 0, backends.ReceiptTTL: 2} {
		f := newFleet(t, 1, alg.Limit{Count: 9, Period: alg.Year})
		replica := f.replicas[0]
		f.remote.Down = true
		f.takes(2, inRotation)

		f.remote.Down, f.remote.LosesReplies = false, true
		lostReply := replica.Deliver()
		f.remote.Down, f.remote.LosesReplies = true, false
		f.takes(1, inRotation)
		if failed := replica.Deliver(); lostReply == nil || failed == nil {
			t.Fatalf("got %v and %v, want two errors", lostReply, failed)
		}

		f.pass(outage)
		f.comeBack()
		f.want("stored", f.stored(), 3)
		f.want("counted as lost", int(replica.Stats().LostRecords), wantLost)
	}
}

func TestFloodOfNewCallersPushesOutNoUnsentQuota(t *testing.T) {
	f := newFleet(t, 1, alg.Limit{Count: 9, Period: alg.Month})
	f.remote.Down = true
	f.takes(2, inRotation)
	for caller := 1; caller < 20_000; caller++ {
		short := f.charge(alg.Take, 1)
		short.Key, short.Limit.Period = key(caller), alg.Minute
		f.apply(0, short)
	}
	if stats := f.replicas[0].Stats(); stats.MemoryCounters > 1000 || stats.LostRecords < 19_000 {
		t.Errorf("got %+v, want a bounded table that counts what it has lost", stats)
	}
	f.comeBack()
	f.want("stored", f.stored(), 2)
}

func TestDeadNodeDoesNotHoldUpTheDeliveriesOfOthers(t *testing.T) {
	f := newFleet(t, 1, alg.Limit{Count: 9, Period: alg.Month})
	f.replicas[0] = copies.New(f.remote, 1_000_000, f.clock, zap.NewNop())
	f.remote.Down = true
	for caller := 5000; caller >= 0; caller-- {
		ch := f.charge(alg.Take, 1)
		ch.Key = key(caller)
		f.apply(0, ch)
	}
	f.remote.Down = false
	f.remote.IsDown = func(ch *backends.Charge) bool { return ch.Key.Tag() != key(0).Tag() }
	for range 3 {
		_ = f.replicas[0].Deliver()
	}
	f.want("stored", f.stored(), 1)

	unsent := 0
	f.replicas[0].EachUnsent(func(_ keys.Key, charges int) { unsent += charges })
	f.want("unsent", unsent, 5000)
}

func TestCloseDeliversWhatItCanAndCountsTheRest(t *testing.T) {
	f := newFleet(t, 2, alg.Limit{Count: 90, Period: alg.Month})
	f.remote.Down = true
	f.takes(5, inRotation)
	f.replicas[0].Close()
	f.remote.Down = false
	f.replicas[1].Close()
	f.want("lost", int(f.replicas[0].Stats().LostRecords), 3)
	f.want("stored", f.stored(), 2)
}

func TestCloseDeliversPastADeadNode(t *testing.T) {
	f := newFleet(t, 1, alg.Limit{Count: 9, Period: alg.Month})
	f.replicas[0] = copies.New(f.remote, 1_000_000, f.clock, zap.NewNop())
	f.remote.Down = true
	for caller := 3000; caller >= 0; caller-- {
		ch := f.charge(alg.Take, 1)
		ch.Key = key(caller)
		f.apply(0, ch)
	}
	f.remote.Down = false
	f.remote.IsDown = func(ch *backends.Charge) bool { return ch.Key.Tag() != key(0).Tag() }
	f.replicas[0].Close()
	f.want("stored", f.stored(), 1)
}

func TestCopiesWithNothingUnsentAreEvictedFirst(t *testing.T) {
	f := newFleet(t, 1, alg.Limit{Count: 9, Period: alg.Month})
	f.fallback = backends.Refuse
	f.remote.Down = true
	f.apply(0, f.charge(alg.Record, 5))
	for caller := 1; caller < 3000; caller++ {
		ch := f.charge(alg.Take, 1)
		ch.Key = key(caller)
		f.apply(0, ch)
	}
	f.comeBack()
	f.want("stored", f.stored(), 5)
}

func TestRefundDoesNotOvertakeItsCost(t *testing.T) {
	f := newFleet(t, 1, alg.Limit{Count: 1000, Period: alg.Year})
	f.remote.Down = true
	f.apply(0, f.charge(alg.Take, 500))
	f.remote.Down = false
	f.apply(0, f.charge(alg.Refund, 500))
	f.comeBack()
	f.want("stored", f.stored(), 0)
}

func TestRedisEndsUpWithWhatWasAdmittedWhateverGoesWrong(t *testing.T) {
	for seed := range uint64(12) {
		onEveryAlgorithm(t, 3, 150, 10*alg.Year, func(f *fleet) {
			r := rand.New(rand.NewPCG(seed, 1))
			var want [3]int
			for range 500 {
				f.pass(time.Duration(r.IntN(200)) * time.Millisecond)
				switch r.IntN(14) {
				case 0:
					f.remote.Down = r.IntN(3) == 0
				case 1:
					f.remote.Slow = r.IntN(2) == 0
				case 2:
					f.remote.LosesReplies = r.IntN(3) == 0
				case 3:
					f.remote.Answer(r.IntN(f.remote.Late() + 1))
				case 4:
					_ = f.replicas[r.IntN(3)].Deliver()
				case 5:
					dead := key(r.IntN(6))
					f.remote.IsDown = func(ch *backends.Charge) bool { return ch.Key == dead }
				default:
					var request backends.Request
					which := r.Perm(3)[:1+r.IntN(2)]
					for range which {
						op := alg.Take
						if r.IntN(12) == 0 && !f.limit.Algorithm.IsBucket() {
							op = alg.Record
						}
						ch := f.charge(op, 1)
						ch.Key, ch.Fallback = key(which[len(request)]), []backends.Fallback{backends.Refuse, backends.Fail, backends.UseCopy}[min(r.IntN(5), 2)]
						request = append(request, ch)
					}
					f.apply(r.IntN(3), request...)
					for i, k := range which {
						if !request.Refused() || request[i].Op.Traits().Forced {
							want[k]++
						}
					}
				}
			}
			f.remote.Slow, f.remote.LosesReplies, f.remote.IsDown = false, false, nil
			f.remote.Answer(f.remote.Late())
			f.comeBack()
			for k := range want {
				request := backends.Request{f.charge(alg.Inspect, 0)}
				request[0].Key = key(k)
				f.remote.Counters.Apply(f.Context(), []backends.Request{request})
				f.want("stored", int(request[0].Answer(&request[0].Reading).Used), want[k])
			}
		})
	}
}

// cutOff loses deliveries on their way out, as a partition does.
type cutOff struct {
	backends.Remote
	cut bool
}

func (c *cutOff) Deliver(deliveries []backends.Delivery) {
	if !c.cut {
		c.Remote.Deliver(deliveries)
		return
	}
	for _, d := range deliveries {
		for i := range d.Charges {
			d.Charges[i].Outcome = backends.Outcome{Err: backends.ErrTimeout, MayHaveRun: true}
		}
	}
}

func TestRefundInDoubtGoesToNoLaterWindow(t *testing.T) {
	f := newFleet(t, 2, alg.Limit{Count: 100, Period: alg.Minute})
	network := &cutOff{Remote: f.remote, cut: true}
	f.replicas[0] = copies.New(network, 3000, f.clock, zap.NewNop())
	f.apply(0, f.charge(alg.Take, 80))
	f.remote.Down = true
	f.apply(0, f.charge(alg.Refund, 80))
	_ = f.replicas[0].Deliver()
	f.remote.Down, network.cut = false, false
	f.pass(3 * time.Minute)
	f.apply(1, f.charge(alg.Take, 100))
	f.comeBack()
	f.want("stored", f.stored(), 100)
}

func TestEvictedCountersAreNotKeptForDelivery(t *testing.T) {
	f := newFleet(t, 1, alg.Limit{Count: 9, Period: alg.Hour})
	heapAfter := func(from, to int) uint64 {
		for caller := from; caller < to; caller++ {
			ch := f.charge(alg.Take, 1)
			ch.Key = key(caller)
			f.apply(0, ch)
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	f.remote.Down = true
	if full, later := heapAfter(0, 5000), heapAfter(5000, 100_000); later > full+5<<20 {
		t.Errorf("the heap went from %d bytes to %d, with the table full", full, later)
	}
	runtime.KeepAlive(f)
}
