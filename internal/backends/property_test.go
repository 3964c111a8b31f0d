package backends_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	alg "github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/backends/redis"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func below(r *rand.Rand, m alg.Micros) alg.Micros { return alg.Micros(r.Int64N(int64(m))) }

func randomNumbers(r *rand.Rand, l alg.Limit) alg.Limit {
	l.Count = pick(r, 0, 1, 2, 3, 7, 20, 1000, 1+r.Int64N(1e6), 1+r.Int64N(1e12), 1+r.Int64N(alg.MaxCount), alg.MaxCount)
	if l.Algorithm == alg.SlidingLog {
		l.Count = min(l.Count, alg.MaxLogCount)
	}
	if l.Algorithm.IsBucket() {
		l.Burst = min(1+r.Int64N(2*l.Count+2), alg.MaxCount)
	}
	return l
}

func randomLimit(r *rand.Rand) alg.Limit {
	l := alg.Limit{
		Algorithm: alg.Algorithm(r.IntN(len(alg.Names()))),
		Period:    pick(r, alg.Millisecond, 250*alg.Millisecond, alg.Second, 7*alg.Second, alg.Minute, alg.Day, alg.Month, alg.Year),
	}
	if l.Algorithm == alg.FixedWindow && l.Period >= alg.Day && r.IntN(2) == 0 {
		l.Calendar = &alg.Calendar{Unit: l.Period, Zone: time.FixedZone("", 19800)}
	}
	if r.IntN(4) == 0 {
		l.Ban, l.BanAfter, l.BanMax = l.Period/2, 1+r.Int64N(3), pick(r, 0, 2*l.Period)
	}
	return randomNumbers(r, l)
}

func randomCharge(r *rand.Rand, c counter) backends.Charge {
	room := c.limit.Capacity()
	kind := pick(r, alg.Take, alg.Take, alg.Take, alg.Take, alg.Take, alg.Take, alg.Take, alg.Take, alg.Track, alg.Record, alg.Record, alg.Peek, alg.Refund, alg.Inspect, pick(r, alg.Take, alg.Reset, alg.Unban))
	ch := c.charge(kind, pick(r, 1, 1, 1, 1+r.Int64N(room/8+1), 1+r.Int64N(room/2+1), r.Int64N(room+2), pick(r, 1, room+1, alg.MaxCost)))
	ch.Advisory = kind == alg.Track || r.IntN(10) == 0
	ch.Quota = r.IntN(4) == 0
	if kind == alg.Take && c.limit.Algorithm == alg.LeakyBucket && r.IntN(2) == 0 {
		ch.MaxWait = 1 + below(r, c.limit.Period)
	}
	return ch
}

// randomUnsent returns a pardon and some backfills, for moments in the last period and a half.
func randomUnsent(r *rand.Rand, c counter, now alg.Micros) backends.Request {
	earlier := func() alg.Micros { return now - pick(r, 0, below(r, c.limit.Period/10), below(r, c.limit.Period*3/2)) }
	request := backends.Request{{Key: c.key, Charge: alg.Charge{Limit: c.limit, Op: alg.Pardon, Mark: earlier()}}}
	for range 1 + r.IntN(4) {
		request = append(request, backends.Charge{Key: c.key, Charge: c.limit.Backfill(randomCharge(r, c).Cost, earlier())})
	}
	return request
}

// sameOutcome leaves out the running sum of a log, which each store starts where it likes.
func sameOutcome(a, b *backends.Charge) bool {
	x, y := a.Outcome, b.Outcome
	if a.Limit.Algorithm == alg.SlidingLog {
		x.Details[1], y.Details[1] = 0, 0
	}
	return x == y
}

// Go and Lua are given the same batches of requests. Keys are deleted as the clock passes their
// expiry, so one that expires too soon shows as a difference.
func TestGoAndLuaAgreeAndWaitingAsToldSucceeds(t *testing.T) {
	var waits int
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		var now clock
		prefix := newPrefix()
		inGo, inLua := memory.New(100, now.now), connectUnwrapped(t, redis.Standalone, prefix, now.now)
		pass := func(d alg.Micros) {
			now.offset.Add(int64(d))
			expire(t, prefix, now.now())
		}
		both := func(batch ...backends.Request) {
			t.Helper()
			var twins []backends.Request
			for _, request := range batch {
				// An Inspect keeps the request out of the shortcut.
				twins = append(twins, append(slices.Clone(request), counter{key("", ""), alg.Limit{Period: alg.Second}}.charge(alg.Inspect, 0)))
			}
			inGo.Apply(t.Context(), batch)
			inLua.Apply(t.Context(), twins)
			for i, request := range batch {
				for j, got := range request {
					if !sameOutcome(&got, &twins[i][j]) {
						t.Fatalf("seed %d: %+v\n Go: %+v\nLua: %+v", seed, got.Charge, got.Outcome, twins[i][j].Outcome)
					}
				}
			}
		}

		counters := make([]counter, 1+r.IntN(3))
		for i := range counters {
			counters[i] = counter{key("tag", fmt.Sprint(i)), randomLimit(r)}
		}
		var undos []backends.Charge
		for step := 0; step < 40 && now.offset.Load() < int64(30*alg.Year); step++ {
			c := &counters[r.IntN(len(counters))]
			period := c.limit.Period
			pass(pick(r, 0, 1, below(r, period/50), below(r, period/50), below(r, period/5), below(r, period/5), pick(r, period, below(r, 2*period))))
			if r.IntN(12) == 0 {
				c.limit = randomNumbers(r, c.limit)
			}

			var batch []backends.Request
			for i := range 1 + r.IntN(3) {
				batch = append(batch, nil)
				for range 1 + r.IntN(2) {
					batch[i] = append(batch[i], randomCharge(r, pick(r, counters...)))
				}
			}
			if len(undos) > 0 && r.IntN(3) == 0 {
				batch = append(batch, backends.Request{pick(r, undos[max(len(undos)-4, 0):]...)})
			}
			both(batch...)
			for _, ch := range slices.Concat(batch...) {
				if ch.Kept && ch.Op == alg.Take {
					undos = append(undos, backends.Charge{Key: ch.Key, Charge: ch.Undo(&ch.Reading)})
				}
			}

			if r.IntN(3) == 0 {
				got := randomUnsent(r, *c, origin+alg.Micros(now.offset.Load()))
				twin := slices.Clone(got)
				inGo.Apply(t.Context(), []backends.Request{got})
				inLua.Deliver([]backends.Delivery{{Receipt: key("tag", "receipt"), Number: int64(1 + step), Charges: twin}})
				for i := range got {
					if !sameOutcome(&got[i], &twin[i]) {
						t.Fatalf("seed %d: %+v\n Go: %+v\nLua: %+v", seed, got[i].Charge, got[i].Outcome, twin[i].Outcome)
					}
				}
			}

			try := backends.Request{randomCharge(r, *c)}
			try[0].Op = alg.Peek
			both(try)
			if wait := alg.Length(try[0].Answer(&try[0].Reading).RetryAfter); wait > 0 && wait < 5*alg.Year && r.IntN(3) == 0 {
				waits++
				pass(wait - 1)
				both(try)
				if try[0].Verdict == alg.Fits {
					t.Fatalf("seed %d: %+v fitted before its wait of %d was over", seed, try[0], wait)
				}
				pass(1)
				both(try)
				if try[0].Verdict != alg.Fits {
					t.Fatalf("seed %d: %+v did not fit after its wait of %d", seed, try[0], wait)
				}
			}
		}
		inLua.Close()
		expire(t, prefix, (origin + 200*alg.Year).Time())
	}
	if waits < 300 {
		t.Errorf("only %d waits were tried", waits)
	}
}

// Plain fixed windows take a shortcut through Redis, which the timelines above keep clear of.
func TestIncrementsAgreeWithGo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var now clock
	prefix := newPrefix()
	inGo, inLua := memory.New(100, now.now), connectUnwrapped(t, redis.Standalone, prefix, now.now)
	const requests = 1500
	fullScriptsBefore := fullScriptCalls(t)
	for range requests {
		now.offset.Add(int64(alg.Second + below(r, alg.Second)))
		var request backends.Request
		for _, i := range r.Perm(4)[:1+r.IntN(3)] {
			c := counter{key("tag", fmt.Sprint(i)), alg.Limit{Count: pick[int64](r, 12, 20), Period: 20 * alg.Second}}
			request = append(request, c.charge(pick(r, alg.Take, alg.Take, alg.Record), pick[int64](r, 1, 1, 4)))
		}
		if got, want := apply(t, inLua, request...), apply(t, inGo, request...); !slices.Equal(got, want) {
			t.Fatalf("\n Go: %+v\nLua: %+v", want, got)
		}
	}
	full := fullScriptCalls(t) - fullScriptsBefore
	if shortcut := requests - full; shortcut < requests/4 || full < requests/10 {
		t.Errorf("the shortcut answered %d requests and left %d to the full script, want plenty of both", shortcut, full)
	}
}

func TestDeliveryThroughTheShortcutAgreesWithGoAndCountsOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var now clock
	inGo, inLua := memory.New(100, now.now), connectUnwrapped(t, redis.Standalone, newPrefix(), now.now)
	c := one(alg.Limit{Count: 12, Period: 20 * alg.Second})
	for number := range int64(300) {
		now.offset.Add(int64(alg.Second + below(r, alg.Second)))
		var backfills backends.Request
		for range 1 + r.IntN(2) {
			admitted := alg.At(now.now()) - below(r, 5*alg.Second)
			backfills = append(backfills, backends.Charge{Key: c.key, Charge: c.limit.Backfill(1+r.Int64N(2), admitted)})
		}
		last := len(backfills) - 1
		want := apply(t, inGo, backfills...)[last].Outcome
		for attempt := range 2 {
			inLua.Deliver([]backends.Delivery{{Receipt: key("tag", "receipt"), Number: 1 + number, Charges: backfills}})
			if got := backfills[last].Outcome; got != want {
				t.Fatalf("delivery %d, attempt %d\n Go: %+v\nLua: %+v", number, attempt, want, got)
			}
		}
	}
}

// fullScriptCalls returns how often the full script has run. Without deliveries only it calls MGET, once.
func fullScriptCalls(t *testing.T) (calls int) {
	t.Helper()
	info := standalone.Client.InfoMap(t.Context(), "commandstats")
	if err := info.Err(); err != nil {
		t.Fatal(err)
	}
	line := info.Item("Commandstats", "cmdstat_mget")
	if line == "" {
		return 0
	}
	if _, err := fmt.Sscanf(line, "calls=%d", &calls); err != nil {
		t.Fatal(err)
	}
	return calls
}

// expire deletes the keys that Redis would have by now. Every key must have an expiry.
func expire(t *testing.T, prefix string, now time.Time) {
	t.Helper()
	const script = `
		for _, key in ipairs(redis.call('KEYS', ARGV[1] .. '*')) do
			local ttl = redis.call('PTTL', key)
			if ttl < 0 then return redis.error_reply(key .. ' never expires') end
			local time = redis.call('TIME')
			if time[1] * 1000 + time[2] / 1000 + ttl + 50 < tonumber(ARGV[2]) then redis.call('DEL', key) end
		end
		return 0`
	if err := standalone.Client.Eval(context.Background(), script, nil, prefix, now.UnixMilli()).Err(); err != nil {
		t.Fatal(err)
	}
}
