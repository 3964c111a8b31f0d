package copies_test

import (
	"math/rand/v2"
	"testing"
	"time"

	alg "github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
)

// afterRefusal returns a replica whose counter has just refused, and a charge on one with room.
func afterRefusal(t *testing.T) (f *fleet, roomy backends.Charge) {
	f = newFleet(t, 1, alg.Limit{Count: 1, Period: alg.Hour})
	f.takes(2, inRotation)
	f.remote.Requests = 0

	roomy = f.charge(alg.Take, 1)
	roomy.Key, roomy.Limit.Count = key(1), 1000
	return f, roomy
}

func TestOnlyTheRestOfABatchIsPassedOn(t *testing.T) {
	f, roomy := afterRefusal(t)
	batch := []backends.Request{{roomy}, {f.charge(alg.Take, 1)}, {roomy}}
	f.replicas[0].Apply(t.Context(), batch)

	for i, want := range []backends.Source{backends.Stored, backends.Copied, backends.Stored} {
		f.want("source", int(batch[i][0].Source), int(want))
	}
	f.want("requests passed on", f.remote.Requests, 2)
}

func TestOldRefusalIsOnlyAHint(t *testing.T) {
	f, roomy := afterRefusal(t)
	f.pass(time.Second)
	request := backends.Request{roomy, f.charge(alg.Take, 1)}
	f.apply(0, request...)

	f.want("requests passed on", f.remote.Requests, 1)
	for i, want := range []backends.Hints{{}, {RefusedLately: true, TryFirst: true}} {
		if got := request[i].Hints; got != want {
			t.Errorf("charge %d has hints %+v, want %+v", i, got, want)
		}
	}
}

// Nobody else charges a lone replica's counters, so its copies must answer just as Redis would.
func TestLoneReplicaAnswersAsItsStoreWould(t *testing.T) {
	onEveryAlgorithm(t, 1, 8, 2*alg.Second, func(f *fleet) {
		const calls = 20_000
		r := rand.New(rand.NewPCG(1, 2))
		direct := memory.New(10, f.clock)
		for call := range calls {
			f.pass(time.Duration(r.IntN(100)) * time.Millisecond)
			op := []alg.Op{alg.Refund, alg.Record, alg.Peek, alg.Take}[min(r.IntN(20), 3)]
			ch := f.charge(op, []int64{1, 1, 1, 3, 9}[r.IntN(5)])
			twin := backends.Request{ch}
			direct.Apply(f.Context(), []backends.Request{twin})

			got, want := f.apply(0, ch), &twin[0]
			gotWait, wantWait := got.Answer(&got.Reading).RetryAfter, want.Answer(&want.Reading).RetryAfter
			if got.Verdict != want.Verdict || gotWait != wantWait {
				f.Fatalf("call %d, %+v:\n got %+v\nwant %+v", call, ch.Charge, got.Outcome, want.Outcome)
			}
		}
		if spared := calls - f.remote.Requests; spared < calls/4 {
			f.Errorf("the copy answered only %d calls", spared)
		}
	})
}
