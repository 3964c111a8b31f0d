package redis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/testenv"
)

func TestHeldRecordsArriveOnceAndTakesNever(t *testing.T) {
	t.Parallel()
	for _, fault := range testenv.Faults() {
		switch fault.Name {
		case "read-only-behind-one-address", "killed-and-restarted-empty", "cluster-primary-killed":
		default:
			continue // a freeze leaves the first record's fate unknown, and the rest repeat these
		}
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			outage := fault.Stage(t)
			r := setup{limits: hierarchy(), Options: redis.Options{URL: outage.URL, Mode: redis.Mode(outage.Mode)}}.start(t)
			r.awaitUsed("org=0 algorithm=fixed_window", 0)
			outage.Begin()
			const records = 40
			attributes := func(i int) string { return fmt.Sprintf("org=%d algorithm=fixed_window", i) }
			want, degraded := make([]int64, orgCount), 0
			for i := range want {
				for range records {
					r.ask(descriptors.Record, attributes(i))
				}
				want[i] = records
				if r.ask(descriptors.Take, attributes(i)).Degraded {
					degraded++
				} else {
					want[i]++
				}
			}
			outage.End()
			for i := range want {
				r.awaitUsed(attributes(i), want[i])
			}
			if lost := r.store.Stats().LostRecords; lost != 0 || degraded == 0 {
				t.Errorf("%d records were lost and %d takes degraded, want none and some", lost, degraded)
			}
		})
	}
}

func TestRecordOfAnEndedWindowIsCountedLost(t *testing.T) {
	t.Parallel()
	server, clock := testenv.Redis(t), newTestClock()
	r := setup{Options: redis.Options{URL: server.URL, Now: clock.now}, limits: `
  - {name: org, per: [org], rate: 9/1h, algorithm: fixed_window}
  - {name: user, per: [user], rate: 9/1m, algorithm: fixed_window}`}.start(t)
	server.Kill()
	r.awaitBreaker()
	r.ask(descriptors.Record, "org=a user=a")
	r.ask(descriptors.Record, "user=a")
	r.wantRecords(3, 0)
	clock.advance(time.Minute)
	server.Restart()
	r.awaitUsed("org=a", 1)
	r.awaitUsed("user=a", 0)
	r.wantRecords(0, 2)
}

func TestBacklogIsBounded(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := setup{Options: redis.Options{URL: server.URL}, limits: `[{name: user, per: [user], rate: 60000/87600h, algorithm: fixed_window}]`}.start(t)
	server.Kill()
	r.awaitBreaker()
	for range 50_007 {
		r.ask(descriptors.Record, "user=a")
	}
	r.wantRecords(50_000, 7)
	server.Restart()
	r.awaitUsed("user=a", 50_000)
	r.wantRecords(0, 7)
}
