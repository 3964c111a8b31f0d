package statefile

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
)

const million = 1_000_000

func reportSize(b *testing.B, path string) {
	b.Helper()
	info, err := os.Stat(path)
	must(b, err)
	b.ReportMetric(float64(info.Size())/(1<<20), "file-MiB")
}

// BenchmarkStart times the opening of a file with a million counters.
func BenchmarkStart(b *testing.B) {
	r := start(b, newPath(b), million)
	r.takeFromEach(0, million, monthly)
	r.stop()
	for b.Loop() {
		file, err := Open(r.path)
		must(b, err)
		_, err = file.restore(memory.New(million, frozen))
		must(b, err)
		must(b, file.Close())
	}
	reportSize(b, r.path)
}

// BenchmarkTake times takes on a million counters, as fast as one goroutine can make them, with
// and without a state file. Run it for long enough to include compactions: -benchtime 10s.
func BenchmarkTake(b *testing.B) {
	for name, limit := range map[string]algorithms.Limit{"short": minutely, "long": monthly} {
		b.Run(name+"/unsaved", func(b *testing.B) {
			timeTakes(b, &replica{store: memory.New(million, frozen), requests: []backends.Request{{{}}}}, limit)
		})
		b.Run(name+"/saved", func(b *testing.B) {
			r := start(b, newPath(b), million)
			timeTakes(b, r, limit)
			began := time.Now()
			r.stop()
			b.ReportMetric(time.Since(began).Seconds(), "stop-s")
			reportSize(b, r.path)
		})
	}
}

func timeTakes(b *testing.B, r *replica, limit algorithms.Limit) {
	b.Helper()
	r.takeFromEach(0, million, limit)
	times := hdrhistogram.New(1, int64(time.Minute), 2)
	for b.Loop() {
		began := time.Now()
		r.take(rand.IntN(million), limit, 1)
		if err := times.RecordValue(int64(time.Since(began))); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(times.ValueAtQuantile(99.99))/1e3, "p99.99-µs")
	b.ReportMetric(float64(times.Max())/1e3, "max-µs")
}
