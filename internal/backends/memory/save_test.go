package memory

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rlsd/rlsd/internal/algorithms"
)

// disk holds the chunks that a store has saved.
type disk [][]byte

func (d *disk) write(chunk []byte) { *d = append(*d, chunk) }

func (d *disk) restore(t *testing.T, maxCounters int, now func() time.Time) *Store {
	t.Helper()
	store := New(maxCounters, now)
	if err := store.Restore(slices.Values(*d)); err != nil {
		t.Fatal(err)
	}
	store.TrackChanges()
	return store
}

func TestRestartsChangeNoAnswer(t *testing.T) {
	ops := []algorithms.Op{algorithms.Take, algorithms.Take, algorithms.Take, algorithms.Record, algorithms.Refund, algorithms.Peek}
	for name, c := range map[string]struct {
		period algorithms.Micros
		clean  bool
	}{
		"long limits after a crash":       {period: algorithms.Hour},
		"short limits after a clean stop": {period: algorithms.Minute, clean: true},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(5, 6))
			now := frozen()
			clock := func() time.Time { return now }
			var saved disk
			steady := New(1000, clock)
			restarted := saved.restore(t, 1000, clock)
			for step := range 20_000 {
				now = now.Add(time.Duration(random.Int64N(int64(c.period.Duration() / 100))))
				id := random.IntN(2 * algorithms.AlgorithmCount)
				limit := algorithms.Limit{Algorithm: algorithms.Algorithm(id / 2), Count: 10, Burst: 7, Period: c.period}
				if id%2 == 1 {
					limit.Ban, limit.BanAfter, limit.BanMax = c.period/2, 3, 2*c.period
				}
				op := ops[random.IntN(len(ops))]
				if random.IntN(50) == 0 {
					op = algorithms.Reset
				}
				cost := 1 + random.Int64N(4)
				want := apply(steady, id, op, limit, cost)
				got := apply(restarted, id, op, limit, cost)
				if got.Verdict != want.Verdict || got.Used != want.Used || got.BanEnd != want.BanEnd {
					t.Fatalf("step %d, %v on %v: %s", step, op, limit.Algorithm, cmp.Diff(want, got))
				}

				switch random.IntN(40) {
				case 0:
					restarted.SaveChanges(saved.write)
				case 1:
					saved = nil
					restarted.SaveAll(saved.write)
				case 2:
					if c.clean {
						restarted.MakeAllLasting()
					}
					restarted.SaveChanges(saved.write)
					restarted = saved.restore(t, 1000, clock)
				}
			}
		})
	}
}

func TestAShortCounterIsSavedOnlyWhileItHasABan(t *testing.T) {
	var saved disk
	store := saved.restore(t, 100, frozen)
	take(store, 1, banning)
	store.SaveChanges(saved.write)
	if len(saved) > 0 {
		t.Fatal("a short counter with no ban was saved")
	}

	take(store, 1, banning)
	store.SaveChanges(saved.write)
	store = saved.restore(t, 100, frozen)
	if r := apply(store, 1, algorithms.Inspect, banning, 0); r.Verdict != algorithms.Banned {
		t.Fatalf("after a restart the ban reads %+v", r)
	}

	apply(store, 1, algorithms.Unban, banning, 0)
	store.SaveChanges(saved.write)
	if n := saved.restore(t, 100, frozen).Len(); n != 0 {
		t.Errorf("after the unban %d counters are restored", n)
	}
}

func TestSaveAllMissesNothingWhileCountersComeAndGo(t *testing.T) {
	const quotas = 5000
	var saved disk
	store := saved.restore(t, 2*quotas, frozen)
	next := quotas
	flood := func(keys int) {
		for range keys {
			next++
			take(store, next, minutely)
		}
	}
	flood(quotas) // first, so that its evictions move the quotas
	for id := range quotas {
		take(store, id, monthly)
	}
	store.SaveAll(func(chunk []byte) {
		saved.write(chunk)
		flood(quotas)
	})
	if n := saved.restore(t, 2*quotas, frozen).Len(); n != quotas || len(saved) < 3 {
		t.Errorf("%d counters are restored from %d chunks, want %d from several", n, len(saved), quotas)
	}
}

func TestUnsavedChangesAreBounded(t *testing.T) {
	store := new(disk).restore(t, 100, frozen)
	for id := range 10_000 {
		take(store, id, monthly)
	}
	if listed := len(store.counters.changes.keys); listed > 200 || !store.MissedChanges() {
		t.Errorf("%d changes are listed; missed some: %v", listed, store.MissedChanges())
	}
}

func TestASmallerTableRestoresWhatIsWorthMost(t *testing.T) {
	var saved disk
	store := saved.restore(t, 1000, frozen)
	for id := range 500 {
		take(store, id, monthly)
	}
	take(store, -1, banning)
	take(store, -1, banning)
	store.SaveChanges(saved.write)

	store = saved.restore(t, 50, frozen)
	if r := apply(store, -1, algorithms.Inspect, banning, 0); r.Verdict != algorithms.Banned || store.Len() != 50 {
		t.Errorf("the ban reads %+v, among %d counters", r, store.Len())
	}
}

func TestAChunkThatIsCutShortIsAnError(t *testing.T) {
	var saved disk
	store := saved.restore(t, 10, frozen)
	take(store, 1, algorithms.Limit{Algorithm: algorithms.SlidingLog, Count: 5, Period: algorithms.Day})
	store.SaveChanges(saved.write)
	for length := 1; length < len(saved[0]); length++ {
		if New(10, frozen).Restore(slices.Values(disk{saved[0][:length]})) == nil {
			t.Errorf("%d bytes of %d were restored", length, len(saved[0]))
		}
	}
}
