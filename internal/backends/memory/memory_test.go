package memory

import (
	"context"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/table"
	"github.com/rlsd/rlsd/internal/keys"
)

func apply(store *Store, id int, op algorithms.Op, limit algorithms.Limit, cost int64) algorithms.Reading {
	var key keys.Builder
	key.Number(int64(id))
	request := backends.Request{{Key: key.Key(), Charge: algorithms.Charge{Op: op, Limit: limit, Cost: cost, Need: cost}}}
	store.Apply(context.Background(), []backends.Request{request})
	return request[0].Reading
}

var (
	frozen   = func() time.Time { return time.Unix(1e9, 0) }
	minutely = algorithms.Limit{Count: 5, Period: algorithms.Minute}
	monthly  = algorithms.Limit{Count: 1000, Period: algorithms.Month}
	banning  = algorithms.Limit{Count: 1, Period: algorithms.Minute, Ban: algorithms.Hour, BanAfter: 1}
)

func take(store *Store, id int, limit algorithms.Limit) (admitted bool) {
	return apply(store, id, algorithms.Take, limit, 1).Kept
}

func logEntries(b *Store) (entries int) {
	for _, extra := range b.counters.extras {
		entries += extra.log.Len()
	}
	return entries
}

func TestASprayDoesNotPushOutRefusingCounters(t *testing.T) {
	for _, count := range []int64{1, 5} { // at 1, every sprayed counter is full too
		b := New(1000, func() time.Time { return time.Unix(1e9, 0) })
		limit := algorithms.Limit{Count: count, Period: algorithms.Hour}
		const refusing = 500
		for id := range refusing {
			for take(b, id, limit) {
				continue
			}
		}
		for id := refusing; id < 20_000; id++ {
			if !take(b, id, limit) || b.Len() > 1000 {
				t.Fatalf("new key %d was refused, or made %d counters", id, b.Len())
			}
		}
		for id := range refusing {
			if take(b, id, limit) {
				t.Fatalf("counter %d of limit %d was forgotten", id, count)
			}
		}
	}
}

// flood fills a part of a table with monthly quotas and bans, and then sends it five times its
// bound in new keys on a limit of a minute.
func flood(tb testing.TB, maxCounters int) {
	tb.Helper()
	store := New(maxCounters, frozen)
	quotas := maxCounters * 85 / 100
	bans := maxCounters * 5 / 100
	for id := range quotas {
		take(store, id, monthly)
	}
	for id := quotas; id < quotas+bans; id++ {
		take(store, id, banning)
		take(store, id, banning)
	}

	admitted := 0
	for i := range 5 * maxCounters {
		take(store, quotas+bans+i, minutely)
		if i%1000 == 0 && take(store, -1, minutely) {
			admitted++
		}
	}
	if admitted != int(minutely.Count) {
		tb.Errorf("in the flood a caller got %d of %d a minute", admitted, minutely.Count)
	}
	for id := range quotas {
		if r := apply(store, id, algorithms.Inspect, monthly, 0); r.Used != 1 {
			tb.Fatalf("quota %d has used %d, want 1", id, r.Used)
		}
	}
	for id := quotas; id < quotas+bans; id++ {
		if r := apply(store, id, algorithms.Inspect, banning, 0); r.Verdict != algorithms.Banned {
			tb.Fatalf("ban %d is gone", id)
		}
	}
	want := Evictions{table.Short: uint64(quotas + bans + 4*maxCounters + 1)}
	if got := store.Evictions(); got != want {
		tb.Errorf("the evictions are %v, want %v", got, want)
	}
}

func TestAFloodOnAShortLimitCostsNoQuotaOrBan(t *testing.T) { flood(t, 100_000) }

func TestAFloodOnAnHourlyLimitCostsNoMonthlyQuota(t *testing.T) {
	const quotas = 100
	store := New(10_000, frozen)
	for id := range quotas {
		apply(store, id, algorithms.Take, monthly, 100)
	}
	for i := range 50_000 {
		take(store, quotas+i, algorithms.Limit{Count: 5, Period: algorithms.Hour})
	}
	for id := range quotas {
		if r := apply(store, id, algorithms.Inspect, monthly, 0); r.Used != 100 {
			t.Fatalf("quota %d has used %d, want 100", id, r.Used)
		}
	}
}

func TestAnEndedBanIsWorthWhatItsCounterIs(t *testing.T) {
	// BanMax keeps a counter after its ban, to know a repeat offender.
	shortBan := algorithms.Limit{Count: 1, Period: algorithms.Minute, Ban: algorithms.Minute, BanAfter: 1, BanMax: algorithms.Day}
	monthlyBan := shortBan
	monthlyBan.Period = algorithms.Month

	for name, c := range map[string]struct {
		ended, added algorithms.Limit
		want         Evictions
	}{
		"it goes before a quota":          {ended: shortBan, added: monthly, want: Evictions{table.Short: 100}},
		"it goes before a ban in force":   {ended: shortBan, added: banning, want: Evictions{table.Short: 100}},
		"a spent quota outlasts new ones": {ended: monthlyBan, added: monthly, want: Evictions{table.Longest: 100}},
	} {
		t.Run(name, func(t *testing.T) {
			now := frozen()
			store := New(1000, func() time.Time { return now })
			addCallers := func(from, to int, limit algorithms.Limit) {
				for id := from; id < to; id++ {
					take(store, id, limit)
					if limit.Ban > 0 {
						take(store, id, limit) // earns the ban
					}
				}
			}
			addCallers(0, 700, c.ended)
			now = now.Add(2 * time.Minute)
			addCallers(700, 1100, c.added)

			if got := store.Evictions(); got != c.want {
				t.Errorf("the evictions are %v, want %v", got, c.want)
			}
			from, to, kept := 700, 1100, c.added
			if c.ended == monthlyBan {
				from, to, kept = 0, 700, c.ended
			}
			for id := from; id < to; id++ {
				if r := apply(store, id, algorithms.Inspect, kept, 0); r.Used == 0 {
					t.Fatalf("counter %d was forgotten", id)
				}
			}
		})
	}
}

func TestATableFullOfBansKeepsThemAndEnforcesOtherLimits(t *testing.T) {
	const bans = 1000
	store := New(bans, frozen)
	for id := range bans {
		take(store, id, banning)
		take(store, id, banning)
	}
	for id := bans; id < 5*bans; id += 2 {
		take(store, id, minutely)
		take(store, id+1, monthly)
	}

	for id, limit := range map[int]algorithms.Limit{-1: minutely, -2: monthly} {
		if !apply(store, id, algorithms.Take, limit, limit.Count).Kept || take(store, id, limit) {
			t.Errorf("the limit of %d is not enforced", limit.Count)
		}
	}
	for id := range bans {
		if r := apply(store, id, algorithms.Inspect, banning, 0); r.Verdict != algorithms.Banned {
			t.Fatalf("ban %d is gone", id)
		}
	}
	if store.Len() > bans+bans/5 {
		t.Errorf("%d counters are held", store.Len())
	}
}

func TestMemoryFollowsLiveCounters(t *testing.T) {
	now := time.Unix(1e9, 0)
	b := New(DefaultMaxCounters, func() time.Time { return now })
	for id := range 50_000 { // 100 are live at a time
		now = now.Add(10 * time.Millisecond)
		take(b, id, algorithms.Limit{Algorithm: algorithms.SlidingLog, Count: 5, Period: algorithms.Second})
	}
	if b.Len() > 400 || len(b.counters.extras) != b.Len() || logEntries(b) != b.Len() {
		t.Errorf("%d counters, %d logs, %d entries", b.Len(), len(b.counters.extras), logEntries(b))
	}
}

func TestLogEntriesCountTowardsTheBound(t *testing.T) {
	now := time.Unix(1e9, 0)
	b := New(100, func() time.Time { return now })
	for i := range 10_000 {
		now = now.Add(time.Millisecond)
		take(b, i%50, algorithms.Limit{Algorithm: algorithms.SlidingLog, Count: 1000, Period: algorithms.Hour})
	}
	if logEntries(b) > 100*entriesPerCounter {
		t.Errorf("%d entries are held", logEntries(b))
	}
}

// A call that read the time and then waited for the lock would look like a clock that has stepped
// back, and the time that it waited would refill the bucket twice.
func TestACallThatWaitsForTheLockCreatesNoQuota(t *testing.T) {
	limit := algorithms.Limit{Algorithm: algorithms.TokenBucket, Count: 1, Burst: 1, Period: algorithms.Millisecond}
	now := time.Unix(1e9, 0)
	var store *Store
	overtake := true
	store = New(10, func() time.Time {
		read := now
		if overtake && store.mu.TryLock() { // another call can get in between
			store.mu.Unlock()
			overtake = false
			now = now.Add(time.Second)
			take(store, 1, limit)
		}
		return read
	})
	take(store, 1, limit)
	if take(store, 1, limit) {
		t.Error("a bucket of 1 admitted two takes at one moment")
	}
}
