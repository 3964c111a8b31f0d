package redis_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/reason"
	"github.com/rlsd/rlsd/internal/testenv"
)

const (
	oneAnHour = `[{name: user, per: [user], rate: 1/1h, algorithm: fixed_window}]`
	withBan   = `[{name: user, per: [user], rate: 1/1h, algorithm: fixed_window, ban: 5h, ban_after: 4}]`
)

// watched is a replica on a clock of its own that counts its round trips to Redis.
type watched struct {
	*replica
	server *testenv.RedisServer
	clock  *testClock
	trips  atomic.Int64
}

func startWatched(t *testing.T, limits string) *watched {
	w := &watched{server: testenv.Redis(t), clock: newTestClock()}
	w.replica = setup{limits: limits, Options: redis.Options{
		URL: w.server.URL, Now: w.clock.now, OnFlush: func(int, time.Duration) { w.trips.Add(1) },
	}}.start(t)
	return w
}

func (w *watched) wantTrips(want int64) {
	w.t.Helper()
	if got := w.trips.Swap(0); got != want {
		w.t.Errorf("%d round trips to Redis, want %d", got, want)
	}
}

func repeat(word string, n int) string { return strings.TrimSpace(strings.Repeat(word+" ", n)) }

func TestFloodCostsRedisOneCallASecond(t *testing.T) {
	t.Parallel()
	w := startWatched(t, oneAnHour)
	w.takes("user=a", "allowed refused")
	w.trips.Store(0)
	before := w.copies.Stats().RememberedRefusals
	for range 3 {
		w.clock.advance(time.Second)
		w.takes("user=a", repeat("refused", 500))
		w.wantTrips(1)
	}
	if got := w.copies.Stats().RememberedRefusals - before; got != 3*499 {
		t.Errorf("%d refusals were remembered, want %d", got, 3*499)
	}
}

func TestRememberedWaitCountsDownAndEndsOnTime(t *testing.T) {
	t.Parallel()
	w := startWatched(t, oneAnHour)
	w.clock.advance(time.Hour - 500*time.Millisecond)
	w.takes("user=a", "allowed refused")
	w.trips.Store(0)
	w.clock.advance(300 * time.Millisecond)
	if got := w.ask(descriptors.Take, "user=a").RefusedBy.RetryAfter; got != 200*time.Millisecond {
		t.Errorf("told to wait %v, want 200ms", got)
	}
	w.wantTrips(0)
	w.clock.advance(200 * time.Millisecond)
	w.takes("user=a", "allowed")
}

func TestResetShowsAtOnceHereAndWithinASecondElsewhere(t *testing.T) {
	t.Parallel()
	w := startWatched(t, oneAnHour)
	other := setup{limits: oneAnHour, Options: redis.Options{URL: w.server.URL, Now: w.clock.now}}.start(t)
	w.takes("user=a", "allowed refused")
	reset := func(r *replica) {
		if err := r.ClearUsage(t.Context(), r.inspect("user=a")); err != nil {
			t.Fatal(err)
		}
	}
	refund := func(r *replica) { r.ask(descriptors.Refund, "user=a") }
	for _, makeRoom := range []func(*replica){reset, refund} {
		makeRoom(w.replica)
		w.takes("user=a", "allowed refused")
		makeRoom(other)
		w.clock.advance(time.Second)
		w.takes("user=a", "allowed refused")
	}
}

func TestRaisedLimitIsHonouredAtOnce(t *testing.T) {
	t.Parallel()
	w := startWatched(t, oneAnHour)
	w.takes("user=a", "allowed refused")
	w.load(strings.Replace(oneAnHour, "1/1h", "2/1h", 1))
	w.takes("user=a", "allowed refused")
}

func TestSmallerCostsAndRecordsPassARememberedRefusal(t *testing.T) {
	t.Parallel()
	w := startWatched(t, threeEach)
	w.takes("user=a", "allowed")
	large := request(descriptors.Take, "user=a +3")
	if got := outcome(w.DecideOne(t.Context(), large)); got != "refused" {
		t.Fatalf("a cost of 3 was %s", got)
	}
	w.takes("user=a", "allowed allowed refused")
	w.wantTrips(3) // the copy knows of both refusals
	w.ask(descriptors.Record, "user=a")
	w.wantTrips(1)
}

func TestRefusalsReachRedisUntilTheyEarnABan(t *testing.T) {
	t.Parallel()
	w := startWatched(t, withBan)
	w.takes("user=a", "allowed "+repeat("refused", 100))
	w.wantTrips(1 + 4)
	if d := w.ask(descriptors.Take, "user=a"); d.Reason != reason.Banned || d.RefusedBy.RetryAfter != 5*time.Hour {
		t.Errorf("got %v for %v, want a ban of 5h", d.Reason, d.RefusedBy.RetryAfter)
	}
}

func TestRefusalsEarnABanThoughAnotherSlotRefusesToo(t *testing.T) {
	t.Parallel()
	r := setup{Options: redis.Options{URL: testenv.Cluster(t, 2, 0).URL, Mode: redis.Cluster}, limits: `
  - {name: org, per: [org], rate: 1/87600h}
  - {name: user, per: [user], rate: 1/87600h, ban: 1h, ban_after: 3}
  - {name: ip, per: [ip], rate: 1/87600h}`}.start(t)
	r.takes("org=a user=a ip=a", "allowed refused refused refused")
	if got := r.inspect("user=a")[0].Reason; got != reason.Banned {
		t.Errorf("got %v, want a ban", got)
	}
}

func TestKnownRefusalsAndBansStandWithoutRedis(t *testing.T) {
	t.Parallel()
	w := startWatched(t, withBan)
	w.takes("user=over", "allowed refused")
	w.takes("user=banned", "allowed "+repeat("refused", 4))
	w.server.Kill()
	w.clock.advance(59 * time.Minute)
	w.takes("user=over", "~refused")
	w.clock.advance(time.Minute)
	w.takes("user=over", "~allowed")
	w.takes("user=banned", "~refused")
	w.clock.advance(4 * time.Hour)
	w.takes("user=banned", "~allowed")
}
