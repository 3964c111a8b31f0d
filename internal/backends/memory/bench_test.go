package memory

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

// BenchmarkTake times one take, on a table that has room for all the keys and on one that is
// flooded with new ones.
func BenchmarkTake(b *testing.B) {
	for name, callers := range map[string]uint64{"one key": 1, "100k keys": 100_000, "flood": 1 << 62} {
		b.Run(name, func(b *testing.B) {
			store := New(DefaultMaxCounters, func() time.Time { return time.Unix(1e9, 0) })
			limit := algorithms.Limit{Count: 1 << 40, Period: algorithms.Minute}
			requests := []backends.Request{{{Charge: algorithms.Charge{Limit: limit, Cost: 1, Need: 1}}}}
			takeOne := func() {
				binary.BigEndian.PutUint64(requests[0][0].Key[:], rand.Uint64N(callers))
				store.Apply(b.Context(), requests)
			}
			for range DefaultMaxCounters {
				takeOne()
			}
			for b.Loop() {
				takeOne()
			}
		})
	}
}

// BenchmarkFiveMillionNewKeys is the test of a flood, at full size.
func BenchmarkFiveMillionNewKeys(b *testing.B) {
	for b.Loop() {
		flood(b, DefaultMaxCounters)
	}
}
