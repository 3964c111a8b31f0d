package copies_test

import (
	"math/rand/v2"
	"testing"
	"time"

	alg "github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

// slowTakes sends calls to random replicas while every answer comes two calls late. It returns how
// many are admitted.
func (f *fleet) slowTakes(calls int) (admitted int) {
	r := rand.New(rand.NewPCG(1, 2))
	f.remote.Slow = true
	for range calls {
		f.pass(20 * time.Millisecond)
		if f.take(r.IntN(len(f.replicas))) {
			admitted++
		}
		f.remote.Answer(max(f.remote.Late()-2, 0))
		f.comeBack()
	}
	f.remote.Answer(f.remote.Late())
	f.remote.Slow = false
	f.comeBack()
	return admitted
}

func TestRedisThatIsAlwaysLateEndsUpWithWhatWasAdmitted(t *testing.T) {
	onEveryAlgorithm(t, 3, 100, alg.Year, func(f *fleet) {
		admitted := f.slowTakes(500)
		if admitted < 100 || admitted > 105 {
			f.Errorf("%d were admitted of 100", admitted)
		}
		f.want("stored", f.stored(), admitted)
	})
}

func TestLateTakesThatWereRefusedCostNothingAndBanNobody(t *testing.T) {
	for _, fallback := range []backends.Fallback{backends.Refuse, backends.Fail} {
		onEveryAlgorithm(t, 3, 3, alg.Year, func(f *fleet) {
			f.limit.Ban, f.limit.BanAfter = alg.Hour, 1
			f.fallback = fallback
			f.want("admitted", f.slowTakes(50), 0)
			f.pass(time.Second)
			f.want("stored", f.stored(), 0)
			f.want("admitted once Redis is quick", f.takes(3, inRotation), 3)
		})
	}
}

func TestBansReturnOnceRedisAnswersInTime(t *testing.T) {
	f := newFleet(t, 1, alg.Limit{Count: 1, Period: alg.Year, Ban: alg.Hour, BanAfter: 1})
	f.slowTakes(3)
	f.pass(time.Second)
	f.takes(1, inRotation)
	f.want("verdict", int(f.apply(0, f.charge(alg.Take, 1)).Verdict), int(alg.Banned))
}

func bannedFleet(t *testing.T) *fleet {
	f := newFleet(t, 1, alg.Limit{Count: 100, Period: alg.Minute, Ban: alg.Day, BanAfter: 1})
	f.takes(101, inRotation)
	f.pass(time.Minute)
	f.want("admitted while banned", f.takes(1, inRotation), 0)
	return f
}

func TestBanStandsWhileRedisIsSlow(t *testing.T) {
	f := bannedFleet(t)
	f.remote.Slow = true
	admitted := 0
	for range 50 {
		f.pass(time.Second)
		admitted += f.takes(1, inRotation)
		f.remote.Answer(f.remote.Late())
		f.comeBack()
	}
	f.want("admitted while banned", admitted, 0)
}

func TestBanStandsInAnOutageAfterARefund(t *testing.T) {
	f := bannedFleet(t)
	f.apply(0, f.charge(alg.Refund, 1))
	f.remote.Down = true
	f.want("admitted while banned", f.takes(50, inRotation), 0)
}

func TestResetWhoseAnswerIsOvertakenStillReachesTheOthers(t *testing.T) {
	f := newFleet(t, 2, alg.Limit{Count: 10, Period: alg.Year})
	f.takes(12, inRotation)
	f.pass(time.Second)
	f.remote.Slow = true
	f.apply(0, f.charge(alg.Reset, 0))
	f.remote.Slow = false
	f.pass(time.Millisecond)
	f.take(0)
	f.remote.Answer(1)
	f.announce()
	f.remote.Down = true
	f.want("admitted after the reset", f.takes(1, onReplica(1)), 1)
}
