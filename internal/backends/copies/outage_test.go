package copies_test

import (
	"testing"
	"time"

	"go.uber.org/zap"

	alg "github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/copies"
	"github.com/rlsd/rlsd/internal/keys"
)

func TestReplicasDivideWhatRemainsAndRedisLearnsOfIt(t *testing.T) {
	onEveryAlgorithm(t, 3, 1000, alg.Year, func(f *fleet) {
		f.takes(990, inRotation)
		f.remote.Down = true
		admitted := f.takes(3000, inRotation)
		if admitted < 10 || admitted > 13 {
			f.Errorf("%d were admitted of the 10 that remained", admitted)
		}
		f.pass(time.Minute)
		f.comeBack()
		f.want("stored", f.stored(), 990+admitted)
	})
}

func TestReplicaThatServesACallerAloneGivesAllThatRemains(t *testing.T) {
	onEveryAlgorithm(t, 3, 1000, alg.Year, func(f *fleet) {
		f.takes(400, onReplica(1))
		f.remote.Down = true
		f.want("admitted in the outage", f.takes(3000, onReplica(1)), 600)
	})
}

func TestWithoutACopyOnlyALongLimitIsDivided(t *testing.T) {
	for period, want := range map[alg.Micros]int{alg.Hour: 30, alg.Hour - alg.Second: 90} {
		onEveryAlgorithm(t, 3, 90, period, func(f *fleet) {
			f.remote.Down = true
			f.want("admitted", f.takes(200, onReplica(0)), want)
		})
	}
}

func TestRoomIsNotGivenOutAgainWhileOtherReplicasCatchUp(t *testing.T) {
	onEveryAlgorithm(t, 3, 1000, alg.Year, func(f *fleet) {
		f.takes(990, inRotation)
		f.remote.Down = true
		f.takes(100, inRotation)
		f.pass(time.Minute)

		f.remote.Down = false
		for i, replica := range f.replicas {
			f.want("admitted before delivering", f.takes(10, onReplica(i)), 0)
			if err := replica.Deliver(); err != nil {
				f.Fatal(err)
			}
			f.want("admitted after delivering", f.takes(10, onReplica(i)), 0)
			f.pass(200 * time.Millisecond)
		}
	})
}

func TestFloodDoesNotKeepACopyRefusingAfterTheOutage(t *testing.T) {
	onEveryAlgorithm(t, 3, 90, alg.Year, func(f *fleet) {
		f.remote.Down = true
		f.want("admitted in the outage", f.takes(100, onReplica(0)), 30)
		f.comeBack()
		for range 10 {
			f.takes(1, onReplica(0))
			f.pass(100 * time.Millisecond)
		}
		f.want("admitted a second after it", f.takes(100, onReplica(0)), 60)
	})
}

func TestResetOnOneReplicaReachesTheCopiesOfAll(t *testing.T) {
	onEveryAlgorithm(t, 3, 30, alg.Year, func(f *fleet) {
		f.takes(27, inRotation)
		f.remote.Down = true
		f.takes(100, inRotation)
		f.comeBack()
		f.pass(time.Millisecond)
		f.apply(0, f.charge(alg.Reset, 0))
		f.announce()

		f.remote.Down = true
		for i := range f.replicas {
			if !f.take(i) {
				f.Errorf("replica %d refuses in the next outage", i)
			}
		}
		f.remote.Down = false
		f.announce() // which names the reset again
		f.comeBack()
		f.want("stored", f.stored(), 3)
	})
}

func TestUnbanOnOneReplicaReachesTheCopiesOfAll(t *testing.T) {
	f := newFleet(t, 2, alg.Limit{Count: 1, Period: alg.Minute, Ban: alg.Day, BanAfter: 1})
	f.takes(2, inRotation)
	f.pass(time.Minute)
	f.remote.Down = true
	f.want("admitted while banned", f.takes(1, onReplica(1)), 0)

	f.comeBack()
	f.apply(0, f.charge(alg.Unban, 0))
	f.announce()
	f.remote.Down = true
	f.want("admitted after the unban", f.takes(1, onReplica(1)), 1)
}

func TestRaisedLimitAppliesInAnOutage(t *testing.T) {
	onEveryAlgorithm(t, 1, 10, alg.Year, func(f *fleet) {
		f.takes(11, inRotation)
		f.remote.Down = true
		f.want("admitted", f.takes(5, inRotation), 0)
		f.limit.Count, f.limit.Burst = 13, 13
		f.want("admitted under the new limit", f.takes(5, inRotation), 3)
	})
}

func TestOnlyAReplicaThatNeedsNoGuessBansInAnOutage(t *testing.T) {
	for replicas, want := range map[int]alg.Verdict{1: alg.Banned, 3: alg.Over} {
		f := newFleet(t, replicas, alg.Limit{Count: 3, Period: alg.Hour, Ban: alg.Day, BanAfter: 2})
		f.remote.Down = true
		f.takes(4, onReplica(0))
		f.want("verdict", int(f.apply(0, f.charge(alg.Take, 1)).Verdict), int(want))
	}
}

// A lone replica's copy misses nothing, so Redis must end up as if it had never been away, to within
// one record: a delivery's times are not exact, and nor is a sliding window.
func TestDeliveredCostLapsesWhenItWouldHave(t *testing.T) {
	onEveryAlgorithm(t, 1, 100, 100*alg.Second, func(f *fleet) {
		healthy := newFleet(f.T, 1, f.limit)
		both := func(do func(*fleet)) { do(f); do(healthy) }
		for call := range 70 {
			f.remote.Down = call >= 20
			both(func(f *fleet) { f.pass(3500 * time.Millisecond); f.apply(0, f.charge(alg.Record, 4)) })
		}
		f.comeBack()
		for range 40 {
			if got, want := f.stored(), healthy.stored(); got < want-4 || got > want+4 {
				f.Fatalf("at %v, %d are stored, want %d", f.now, got, want)
			}
			both(func(f *fleet) { f.pass(3100 * time.Millisecond) })
		}
	})
}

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

func TestFleetShrinksOnlyOnceRedisHasBeenBackForAWhile(t *testing.T) {
	for announcements, want := range map[int]int{1: 30, 5: 90} {
		f := newFleet(t, 3, alg.Limit{Count: 90, Period: alg.Month})
		f.pass(time.Minute)
		f.replicas = f.replicas[:1]
		for range announcements {
			f.pass(time.Second)
			f.announce()
		}
		f.remote.Down = true
		f.want("admitted", f.takes(100, inRotation), want)
	}
}
