package copies_test

import (
	"testing"
	"time"

	alg "github.com/rlsd/rlsd/internal/algorithms"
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

func TestHearingOfAResetLosesNoLaterCost(t *testing.T) {
	for _, heardBefore := range []bool{false, true} {
		f := newFleet(t, 2, alg.Limit{Count: 1000, Period: alg.Year})
		for range 8 {
			f.pass(500 * time.Millisecond)
			f.announce()
		}
		f.takes(10, inRotation)
		f.pass(time.Millisecond)
		f.apply(0, f.charge(alg.Reset, 0))
		if heardBefore {
			f.announce()
		}
		f.remote.Down = true
		f.pass(time.Minute)
		admitted := f.takes(200, onReplica(1))
		f.remote.Down = false
		_ = f.replicas[1].Announce(f.Context())
		f.announce()
		f.comeBack()
		f.want("stored", f.stored(), admitted)
	}
}

func TestCallerAtHalfItsRateIsNotRefusedInASecondOutage(t *testing.T) {
	onEveryAlgorithm(t, 3, 6000, alg.Minute, func(f *fleet) {
		call := 0
		run := func(seconds int) (refused int) {
			for range seconds * 50 {
				f.pass(20 * time.Millisecond)
				call++
				if !f.take(call) {
					refused++
				}
			}
			return refused
		}
		run(60)
		f.remote.Down = true
		f.want("refused in the first", run(50), 0)
		f.comeBack()
		f.want("refused between", run(5), 0)
		f.remote.Down = true
		f.want("refused in the second", run(120), 0)
	})
}

func TestDebtOfABucketLapsesInAnOutageAsItWouldInRedis(t *testing.T) {
	for _, down := range []bool{false, true} {
		f := newFleet(t, 1, alg.Limit{Algorithm: alg.TokenBucket, Count: 1000, Burst: 1000, Period: alg.Minute})
		f.remote.Down = down
		f.apply(0, f.charge(alg.Record, 10_000))
		f.pass(150 * time.Second)
		f.comeBack()
		f.pass(2 * time.Second)
		f.want("admitted", f.takes(1, inRotation), 1)
	}
}
