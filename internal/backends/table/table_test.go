package table

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/keys"
)

var (
	minutely = &algorithms.Limit{Count: 5, Period: algorithms.Minute}
	hourly   = &algorithms.Limit{Count: 5, Period: algorithms.Hour}
	daily    = &algorithms.Limit{Count: 5, Period: algorithms.Day}
	monthly  = &algorithms.Limit{Count: 1000, Period: algorithms.Month}

	newShort    = WorthOf(minutely, 1, algorithms.Fits)
	newHourly   = WorthOf(hourly, 1, algorithms.Fits)
	newMonthly  = WorthOf(monthly, 1, algorithms.Fits)
	usedMonthly = WorthOf(monthly, 20, algorithms.Fits)
	banned      = WorthOf(minutely, 5, algorithms.Banned)
)

func key(id int) (k keys.Key) {
	binary.BigEndian.PutUint64(k[:], uint64(id))
	return k
}

func TestWorthsAreInOrderOfLoss(t *testing.T) {
	worths := []Worth{
		WorthOf(minutely, 0, algorithms.Fits),
		newShort,
		WorthOf(minutely, algorithms.MaxCost, algorithms.Fits),
		WorthOf(minutely, 1, algorithms.Over),
		newHourly,
		WorthOf(daily, 5, algorithms.Over),
		newMonthly,
		usedMonthly,
		WorthOf(monthly, 1000, algorithms.Over),
		banned,
	}
	if !slices.IsSorted(worths) || len(slices.Compact(slices.Clone(worths))) != len(worths) {
		t.Errorf("the worths %v do not rise", worths)
	}
}

func TestWhatAFloodLeaves(t *testing.T) {
	for name, c := range map[string]struct {
		before map[Worth]int
		flood  Worth
		want   map[Worth]int
	}{
		"short counters push out only each other": {
			before: map[Worth]int{newMonthly: 800, banned: 100},
			flood:  newShort,
			want:   map[Worth]int{newMonthly: 800, banned: 100, newShort: 100},
		},
		"short counters get a tenth, from quotas and not from bans": {
			before: map[Worth]int{newMonthly: 500, banned: 500},
			flood:  newShort,
			want:   map[Worth]int{newMonthly: 400, banned: 500, newShort: 100},
		},
		"new quotas push out neither used ones nor bans": {
			before: map[Worth]int{usedMonthly: 400, banned: 500},
			flood:  newMonthly,
			want:   map[Worth]int{usedMonthly: 400, banned: 500, newMonthly: 100},
		},
		"hourly counters push out no monthly ones, however little those have used": {
			before: map[Worth]int{newShort: 200, newMonthly: 700, banned: 100},
			flood:  newHourly,
			want:   map[Worth]int{newShort: 100, newHourly: 100, newMonthly: 700, banned: 100},
		},
		"bans fill the bound, and leave a tenth to each other rank": {
			before: map[Worth]int{newShort: 300, newHourly: 300, newMonthly: 400},
			flood:  banned,
			want:   map[Worth]int{newShort: 100, newHourly: 100, newMonthly: 100, banned: 1000},
		},
		"short counters get a tenth of a table that is full of bans, and cost none": {
			before: map[Worth]int{banned: 1000},
			flood:  newShort,
			want:   map[Worth]int{newShort: 100, banned: 1000},
		},
		"quotas get a tenth of a table that is full of bans, and cost none": {
			before: map[Worth]int{banned: 1000},
			flood:  newMonthly,
			want:   map[Worth]int{newMonthly: 100, banned: 1000},
		},
	} {
		t.Run(name, func(t *testing.T) {
			table := New[struct{}](1000, nil)
			id := 0
			add := func(worth Worth, entries int) {
				for range entries {
					id++
					e, _ := table.FindOrAdd(key(id))
					e.Expiry = 1
					table.SetWorth(e, worth)
					table.Trim(0)
				}
			}
			for worth, entries := range c.before {
				add(worth, entries)
			}
			add(c.flood, 50_000)

			left := map[Worth]int{}
			for e := range table.All() {
				left[e.Worth()]++
			}
			for worth, want := range c.want {
				if left[worth] != want {
					t.Errorf("%d entries of rank %v and worth %d are left, want %d", left[worth], worth.Rank(), worth, want)
				}
			}
		})
	}
}

func TestATableAgreesWithAMap(t *testing.T) {
	const bound = 100
	type expected struct {
		value, weight int
		expiry        algorithms.Micros
		worth         Worth
	}
	var now algorithms.Micros
	model := map[keys.Key]expected{}
	gone := map[Cause]int{}
	table := New(bound, func(e *Entry[int], cause Cause) {
		if (cause == Expired) != (model[e.Key()].expiry <= now) {
			t.Fatalf("at %d, cause %d for %+v", now, cause, model[e.Key()])
		}
		gone[cause]++
		delete(model, e.Key())
	})

	random := rand.New(rand.NewPCG(3, 4))
	for step := range 10_000 {
		now++
		k := key(random.IntN(3 * bound))
		e, added := table.FindOrAdd(k)
		if _, had := model[k]; added == had || e.Value != model[k].value {
			t.Fatalf("step %d: found %d (added: %v), want %+v", step, e.Value, added, model[k])
		}
		next := expected{value: step, weight: 1 + random.IntN(3), expiry: now + algorithms.Micros(random.IntN(500))}
		next.worth = []Worth{newShort, newHourly, newMonthly, usedMonthly, banned}[random.IntN(5)]
		model[k] = next
		e.Value = next.value
		e.Expiry = next.expiry
		table.SetWeight(e, next.weight)
		table.SetWorth(e, next.worth)
		if step%7 == 0 {
			k = key(random.IntN(3 * bound))
			table.Remove(k)
			delete(model, k)
		}
		table.Trim(now)

		weight := 0
		var byRank [RankCount]int
		for k, want := range model {
			weight += want.weight
			byRank[want.worth.Rank()] += want.weight
			if e := table.Find(k); e == nil || e.Value != want.value {
				t.Fatalf("step %d: found %+v, want %+v", step, e, want)
			}
		}
		if table.Len() != len(model) || table.weight() != weight {
			t.Fatalf("step %d: %d entries weigh %d, want %d and %d", step, table.Len(), table.weight(), len(model), weight)
		}
		mayEvict := byRank[Short] > bound/10 || byRank[Long] > bound/10 || byRank[Longest] > bound/10 || byRank[Ban] > bound
		if weight > bound && mayEvict {
			t.Fatalf("step %d: the ranks weigh %v, with a bound of %d", step, byRank, bound)
		}
	}
	if gone[Expired] == 0 || gone[Evicted] == 0 {
		t.Errorf("the causes were %v, want both", gone)
	}
}
