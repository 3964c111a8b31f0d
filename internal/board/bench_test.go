package board_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/adjustments"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/testenv"
)

// BenchmarkAddABan adds a ban to a table that then has so many, and has a second replica read and
// index it. The oldest is lifted in between, which is not in the two figures.
func BenchmarkAddABan(b *testing.B) {
	for _, size := range []int{100, 1000, board.MaxEntries} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			server := testenv.Redis(b)
			writer, follower := idle(b, connect(b, server)), idle(b, connect(b, server))
			var set atomic.Pointer[adjustments.Set]
			adjustments.Follow(writer, set.Store)
			adjustments.Follow(follower, set.Store)
			ban := func(i int) *adjustments.Adjustment {
				return &adjustments.Adjustment{Domain: "d", Attributes: map[string]string{"user": fmt.Sprint(i)}, Expires: time.Now().Add(time.Hour)}
			}
			next := 0
			add := func() {
				if _, _, err := adjustments.Put(b.Context(), writer, ban(next)); err != nil {
					b.Fatal(err)
				}
				next++
			}
			for range size {
				add()
			}

			var writing, following time.Duration
			for b.Loop() {
				if _, err := adjustments.RemoveBans(b.Context(), writer, ban(next-size)); err != nil {
					b.Fatal(err)
				}
				refresh(b, follower)
				start := time.Now()
				add()
				writing += time.Since(start)
				start = time.Now()
				refresh(b, follower)
				following += time.Since(start)
			}
			b.ReportMetric(float64(writing.Microseconds())/float64(b.N), "writer-µs")
			b.ReportMetric(float64(following.Microseconds())/float64(b.N), "follower-µs")
		})
	}
}
