package adjustments

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/descriptors/filter"
)

func put(t *testing.T, b *board.Board, a *Adjustment) {
	t.Helper()
	if _, _, err := Put(t.Context(), b, a); err != nil {
		t.Fatal(err)
	}
}

func TestNamesAndValuesOnTheBoardKeepTheirFormat(t *testing.T) {
	b := board.New(t.Context(), board.Alone{}, zap.NewNop())
	expires := time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
	put(t, b, &Adjustment{Domain: "d", Attributes: map[string]string{"user": "u", "org": "o"}, Expires: expires})
	put(t, b, &Adjustment{Domain: "d", Attributes: map[string]string{"org": "o"}, Limit: "daily", Count: 5})
	put(t, b, &Adjustment{Domain: "d", Attributes: map[string]string{"org": "o"}, Limit: "daily", Count: 9, Expires: expires})

	want := []board.Entry{
		{
			Name:  "adjustment/ban/e87fceeaf35933acc7a699e24d1911d9",
			Value: `{"domain":"d","attributes":{"org":"o","user":"u"},"expires":"2200-01-01T00:00:00Z"}`,
		},
		{
			Name:  "adjustment/override/9b197c1c9ad373b1e3c7456c7e984548",
			Value: `{"domain":"d","attributes":{"org":"o"},"limit":"daily","count":5}`,
		},
		{
			Name:  "adjustment/override/9b197c1c9ad373b1e3c7456c7e984548/7258118400000",
			Value: `{"domain":"d","attributes":{"org":"o"},"limit":"daily","count":9,"expires":"2200-01-01T00:00:00Z"}`,
		},
	}
	same := func(a, b board.Entry) bool { return a.Name == b.Name && a.Value == b.Value }
	if got := b.List(""); !slices.EqualFunc(got, want, same) {
		t.Errorf("the board has %v, want %v", got, want)
	}
}

func TestAFollowerSeesEachChangeAndSkipsWhatIsUnreadable(t *testing.T) {
	b := board.New(t.Context(), board.Alone{}, zap.NewNop())
	if err := b.Put(t.Context(), board.Entry{Name: board.Overrides + "broken", Value: "{"}); err != nil {
		t.Fatal(err)
	}
	var set *Set
	Follow(b, func(current *Set) { set = current })
	override := &Adjustment{Domain: "d", Attributes: map[string]string{"org": "o"}, Limit: "daily"}

	for _, count := range []int64{5, 7} {
		override.Count = count
		put(t, b, override)
		var finder Finder
		if !finder.Reset(set, "d") {
			t.Fatal("the follower has no adjustments")
		}
		finder.Add([]filter.Entry{{Key: "org", Value: "o"}})
		if got := finder.Override(0, "daily"); got.Count != count || len(Overrides(b)) != 1 {
			t.Errorf("%+v applies, of %d; want the only one, with a count of %d", got, len(Overrides(b)), count)
		}
	}

	removed, _, err := RemoveOverride(t.Context(), b, override)
	if err != nil || removed == nil || set != nil {
		t.Errorf("RemoveOverride gives %v, %v and leaves %v; want it gone", removed, err, set)
	}
}

func TestAnOverrideAppliesAtOnceAndThoseThatOutlastItReturn(t *testing.T) {
	type override struct {
		count int64
		hours int // zero for a permanent one
	}
	const none = -1
	for name, test := range map[string]struct {
		set []override
		// want has the count in force after 0, 1, 2 and 3 hours.
		want [4]int64
	}{
		"higher on a permanent one":     {set: []override{{5, 0}, {9, 1}}, want: [4]int64{9, 5, 5, 5}},
		"lower on a permanent one":      {set: []override{{5, 0}, {0, 1}}, want: [4]int64{0, 5, 5, 5}},
		"shorter on a longer one":       {set: []override{{5, 2}, {9, 1}}, want: [4]int64{9, 5, none, none}},
		"longer on a shorter one":       {set: []override{{5, 1}, {9, 2}}, want: [4]int64{9, 9, none, none}},
		"three deep":                    {set: []override{{5, 0}, {9, 2}, {7, 1}}, want: [4]int64{7, 9, 5, 5}},
		"the temporary one is extended": {set: []override{{5, 0}, {7, 1}, {9, 2}}, want: [4]int64{9, 9, 5, 5}},
		"or corrected":                  {set: []override{{5, 0}, {7, 1}, {9, 1}}, want: [4]int64{9, 5, 5, 5}},
		"a permanent one replaces all":  {set: []override{{5, 0}, {7, 2}, {9, 0}}, want: [4]int64{9, 9, 9, 9}},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := board.New(t.Context(), board.Alone{}, zap.NewNop())
			go b.Run(t.Context())
			var set atomic.Pointer[Set]
			Follow(b, set.Store)
			for _, o := range test.set {
				a := &Adjustment{Domain: "d", Attributes: map[string]string{"org": "o"}, Limit: "daily", Count: o.count}
				if o.hours > 0 {
					a.Expires = time.Now().Add(time.Duration(o.hours) * time.Hour)
				}
				put(t, b, a)
			}
			for hour, want := range test.want {
				got := int64(none)
				var finder Finder
				if finder.Reset(set.Load(), "d") {
					finder.Add([]filter.Entry{{Key: "org", Value: "o"}})
					got = finder.Override(0, "daily").Count
				}
				if got != want {
					t.Errorf("%s: after %d hours the count is %d, want %d", name, hour, got, want)
				}
				time.Sleep(time.Hour + time.Second)
			}
		})
	}
}
