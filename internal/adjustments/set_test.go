package adjustments

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/descriptors/filter"
)

// applying describes the ban and the overrides on a request with two views.
func applying(set *Set, first, second []filter.Entry) string {
	var finder Finder
	var found [3]*Adjustment
	view := 0
	if finder.Reset(set, "d") {
		finder.Add(first)
		finder.Add(second)
		found[0], view = finder.Ban()
		found[1] = finder.Override(0, "daily")
		found[2] = finder.Override(1, "daily")
	}
	parts := []any{view}
	for _, a := range found {
		if a != nil {
			parts = append(parts, a.target(), a.Count, a.Expires)
		}
		parts = append(parts, ";")
	}
	return fmt.Sprintln(parts...)
}

func TestASetThatFollowsChangesAnswersAsANewOneWould(t *testing.T) {
	synctest.Test(t, followRandomChanges)
}

func followRandomChanges(t *testing.T) {
	b := board.New(t.Context(), board.Alone{}, zap.NewNop())
	var set atomic.Pointer[Set]
	Follow(b, set.Store)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(format string, n int) string { return fmt.Sprintf(format, random.IntN(n)) }
	request := func() []filter.Entry {
		return []filter.Entry{{Key: "user", Value: pick("u%d", 400)}, {Key: "ip", Value: pick("10.0.%d.1", 200)}, {Key: "path", Value: pick("/a/%d/b", 200)}}
	}

	mostLayers := 0
	for i := range 2000 {
		a := &Adjustment{Domain: "d", Expires: time.Now().Add(time.Duration(1+random.IntN(1000)) * time.Hour)}
		a.Attributes = []map[string]string{
			{"user": pick("u%d", 400)}, {"ip": pick("10.0.%d.0/24", 100)}, {"path": pick("*/%d/*", 100)},
		}[random.IntN(3)]
		var err error
		switch random.IntN(6) {
		case 0:
			_, err = RemoveBans(t.Context(), b, a)
		case 1:
			a.Limit = "daily"
			_, _, err = RemoveOverride(t.Context(), b, a)
		case 2, 3:
			a.Limit = "daily"
			a.Count = random.Int64N(3)
			put(t, b, a)
		default:
			put(t, b, a)
		}
		if err != nil {
			t.Fatal(err)
		}
		if i%50 != 49 {
			continue
		}

		if i%1000 == 999 {
			time.Sleep(flattenDelay + time.Second)
			if set.Load().isLayered() {
				t.Error("the layers have not been merged")
			}
		}
		mostLayers = max(mostLayers, len(set.Load().layers))
		fresh := NewSet(decodeAll(b.List(anyPrefix)))
		for range 200 {
			first, second := request(), request()
			if got, want := applying(set.Load(), first, second), applying(fresh, first, second); got != want {
				t.Fatalf("after %d changes, for %v and %v:\ngot  %s\nwant %s", i, first, second, got, want)
			}
		}
	}
	if mostLayers != 3 {
		t.Errorf("the set had %d layers at most, want 3", mostLayers)
	}
}

// BenchmarkFind looks for the ban and the override on a request that has neither, in a set that
// was built at once and in one that grew a ban at a time.
func BenchmarkFind(b *testing.B) {
	var bans []*Adjustment
	var grown *Set
	for i := range board.MaxEntries {
		ban := &Adjustment{Domain: "d", Attributes: map[string]string{"user": fmt.Sprint(i)}}
		bans = append(bans, ban)
		grown = grown.with(map[string]*Adjustment{ban.target(): ban})
	}
	request := []filter.Entry{{Key: "org", Value: "acme"}, {Key: "user", Value: "ada"}}
	for _, set := range []*Set{NewSet(bans), grown} {
		b.Run(fmt.Sprint(len(set.layers), "-layers"), func(b *testing.B) {
			var finder Finder
			b.ReportAllocs()
			for b.Loop() {
				finder.Reset(set, "d")
				finder.Add(request)
				finder.Override(0, "daily")
				finder.Ban()
			}
		})
	}
}
