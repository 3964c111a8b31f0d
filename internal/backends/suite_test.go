package backends_test

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	alg "github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/copies"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/keys"
	"github.com/rlsd/rlsd/internal/testenv"
)

// origin starts every timeline: a Monday's midnight, far enough off for Redis to keep the keys.
var origin = alg.At(time.Date(2052, time.January, 1, 0, 0, 0, 0, time.UTC))

var (
	standalone *testenv.RedisServer
	cluster    *testenv.RedisCluster
	prefixes   atomic.Int64
)

func TestMain(m *testing.M) {
	code := 1
	if err := testenv.Run(func(t testenv.TB) {
		standalone, cluster = testenv.Redis(t), testenv.Cluster(t, 3, 0)
		code = m.Run()
	}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func newPrefix() string { return fmt.Sprintf("t%d:", prefixes.Add(1)) }

// connect returns a replica's store, wrapped as a server's is, on the keys with this prefix. A nil
// now is Redis's own clock.
func connect(t testing.TB, mode redis.Mode, prefix string, now func() time.Time) backends.Store {
	t.Helper()
	remote := connectUnwrapped(t, mode, prefix, now)
	if now == nil {
		now = time.Now
	}
	return copies.New(remote, 10_000, now, zap.NewNop())
}

func connectUnwrapped(t testing.TB, mode redis.Mode, prefix string, now func() time.Time) *redis.Store {
	t.Helper()
	url := standalone.URL
	if mode == redis.Cluster {
		url = cluster.URL
	}
	b, err := redis.New(t.Context(), redis.Options{URL: url, Mode: mode, Prefix: prefix, Timeout: time.Minute, Now: now}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// clock is a time that only the test moves, as an offset from origin.
type clock struct{ offset atomic.Int64 }

func (c *clock) now() time.Time { return (origin + alg.Micros(c.offset.Load())).Time() }

// timeline is an empty store on a clock of its own.
type timeline struct {
	*testing.T
	clock
	store backends.Store
	// prefix starts the keys in Redis.
	prefix string
}

func onEveryStore(t *testing.T, story func(*timeline)) {
	t.Helper()
	for _, mode := range []redis.Mode{"memory", redis.Standalone, redis.Cluster} {
		t.Run(string(mode), func(t *testing.T) {
			tl := &timeline{T: t, prefix: newPrefix()}
			if mode == "memory" {
				tl.store = memory.New(1000, tl.now)
			} else {
				tl.store = connect(t, mode, tl.prefix, tl.now)
			}
			story(tl)
		})
	}
}

func (tl *timeline) at(offset alg.Micros) *timeline {
	tl.offset.Store(int64(offset))
	return tl
}

// key names a counter. Those of one tag share a slot.
func key(tag, name string) keys.Key {
	var b keys.Builder
	b.Text(tag)
	b.EndTag()
	b.Text(name)
	return b.Key()
}

// counter is a key with its limit.
type counter struct {
	key   keys.Key
	limit alg.Limit
}

func (c counter) charge(op alg.Op, cost int64) backends.Charge {
	ch := backends.Charge{Key: c.key, Charge: alg.Charge{Limit: c.limit, Op: op, Cost: cost, Need: cost}}
	if op == alg.Peek {
		ch.Cost = 0
	}
	return ch
}

func one(limit alg.Limit) counter { return counter{key("tag", "one"), limit} }

// everyAlgorithm returns limits that admit count at once, and nothing more for minutes.
func everyAlgorithm(count int64) (limits []alg.Limit) {
	for a := range alg.Algorithm(len(alg.Names())) {
		limits = append(limits, alg.Limit{Algorithm: a, Count: count, Burst: count, Period: alg.MaxPeriod})
	}
	return limits
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func apply(t failer, b backends.Store, charges ...backends.Charge) backends.Request {
	t.Helper()
	request := append(backends.Request(nil), charges...)
	b.Apply(context.Background(), []backends.Request{request})
	for i := range request {
		if request[i].Err != nil {
			t.Fatalf("charge %d: %v", i, request[i].Err)
		}
	}
	return request
}

func (tl *timeline) apply(charges ...backends.Charge) backends.Request {
	tl.Helper()
	return apply(tl, tl.store, charges...)
}

// expect applies a charge alone and returns its answer.
func (tl *timeline) expect(ch backends.Charge, want alg.Verdict, remaining int64) alg.Answer {
	tl.Helper()
	got := tl.apply(ch)[0]
	answer := got.Answer(&got.Reading)
	if got.Verdict != want || answer.Remaining != remaining {
		tl.Fatalf("%s at %v: verdict %d with %d remaining, want %d with %d",
			ch.Limit.Algorithm, alg.Micros(tl.offset.Load()).Duration(), got.Verdict, answer.Remaining, want, remaining)
	}
	return answer
}

// admits sends calls takes of 1 and returns their answers.
func (tl *timeline) admits(c counter, calls, want int) (answers []alg.Answer) {
	tl.Helper()
	admitted := 0
	for range calls {
		got := tl.apply(c.charge(alg.Take, 1))[0]
		answers = append(answers, got.Answer(&got.Reading))
		if got.Kept {
			admitted++
		}
	}
	if admitted != want {
		tl.Fatalf("%s at %v: %d of %d admitted, want %d", c.limit.Algorithm, alg.Micros(tl.offset.Load()).Duration(), admitted, calls, want)
	}
	return answers
}

func (tl *timeline) equal(got time.Duration, want alg.Micros) {
	tl.Helper()
	if got != want.Duration() {
		tl.Fatalf("got %v, want %v", got, want.Duration())
	}
}
