package redis_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/reason"
	"github.com/rlsd/rlsd/internal/testenv"
)

func TestRecordsAndAdmittedTakesArriveOnce(t *testing.T) {
	t.Parallel()
	for _, fault := range testenv.Faults() {
		switch fault.Name {
		case "out-of-memory", "read-only-behind-one-address", "killed-and-restarted-empty", "cluster-primary-killed":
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
			attributes := func(org int) string {
				return fmt.Sprintf("org=%d algorithm=%s", org, []string{"fixed_window", "sliding_window", "sliding_log", "token_bucket"}[org%4])
			}
			degraded := 0
			for org := range orgCount {
				for range records {
					r.ask(descriptors.Record, attributes(org))
				}
				r.ask(descriptors.Refund, attributes(org)+" +3")
				if r.ask(descriptors.Take, attributes(org)).Degraded {
					degraded++
				}
			}
			outage.End()
			for org := range orgCount {
				r.awaitUsed(attributes(org), records-3+1)
			}
			r.wantRecords(0, 0)
			if degraded == 0 {
				t.Error("no take was degraded")
			}
		})
	}
}

func TestCostOfAnEndedWindowGoesToNoOther(t *testing.T) {
	t.Parallel()
	server, clock := testenv.Redis(t), newTestClock()
	r := setup{Options: redis.Options{URL: server.URL, Now: clock.now}, limits: `
  - {name: org, per: [org], rate: 9/1h, algorithm: fixed_window}
  - {name: user, per: [user], rate: 9/1m, algorithm: fixed_window}`}.start(t)
	server.Kill()
	r.awaitBreaker()
	r.ask(descriptors.Record, "org=a user=a")
	r.ask(descriptors.Take, "user=a")
	r.wantRecords(3, 0)
	clock.advance(time.Minute)
	server.Restart()
	r.awaitUsed("org=a", 1)
	r.awaitUsed("user=a", 0)
	r.wantRecords(0, 0)
}

func TestDeliveryWhoseReplyWasLostIsAppliedOnce(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	network := testenv.Relay(t, server.Addr)
	r := at("redis://" + network.Addr).start(t)
	server.Kill()
	r.awaitBreaker()
	r.takes("user=a", "~allowed ~allowed")
	server.Restart()
	testenv.Eventually(t, func() error { _, err := r.Inspect(t.Context(), check("user=a")); return err })

	network.CutAtNextReply()
	if err := r.copies.Deliver(); err == nil {
		t.Fatal("the delivery was not cut")
	}
	at(server.URL).start(t).awaitUsed("user=a", 2) // it has been applied
	r.wantRecords(2, 0)
	r.awaitUsed("user=a", 2)
	r.wantRecords(0, 0)
}

func TestDeliveryWaitsForItsSlotToMove(t *testing.T) {
	t.Parallel()
	faults := testenv.Faults()
	reshard := slices.IndexFunc(faults, func(f testenv.Fault) bool { return f.Name == "cluster-reshard" })
	outage := faults[reshard].Stage(t)
	r := setup{limits: hierarchy(), Options: redis.Options{URL: outage.URL, Mode: redis.Cluster}}.start(t)
	gone, cancel := context.WithDeadline(t.Context(), time.Unix(0, 0))
	defer cancel()
	attributes := func(org int) string { return fmt.Sprintf("org=%d algorithm=sliding_window", org) }
	const rounds = 3
	for _, step := range [rounds]func(){func() {}, outage.Begin, outage.End} {
		step()
		for org := range orgCount {
			r.DecideOne(gone, request(descriptors.Take, attributes(org)))
		}
		_ = r.copies.Deliver() // some fail while their slots move
	}
	for org := range orgCount {
		r.awaitUsed(attributes(org), rounds)
	}
}

func TestLateTakeCountsOnlyIfItsCallerWasAdmitted(t *testing.T) {
	t.Parallel()
	for onFailure, want := range map[descriptors.OnFailure]int64{
		descriptors.FailLocal: 2, descriptors.FailAllow: 4, descriptors.FailDeny: 0, descriptors.FailError: 0,
	} {
		t.Run(string(onFailure), func(t *testing.T) {
			t.Parallel()
			server := testenv.Redis(t)
			network := testenv.Relay(t, server.Addr)
			s := at("redis://" + network.Addr)
			s.onFailure, s.limits = onFailure, `[{name: user, per: [user], rate: 2/87600h, ban: 1h}]`
			r := s.start(t)
			r.awaitRecovery()

			// One batch is one script call, so Redis judges all four before any answer is back.
			server.Freeze()
			impatient, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			r.Decide(impatient, batchOf(4, request(descriptors.Take, "user=a")))
			server.Thaw()
			r.copies.Close()

			got := r.inspect("user=a")[0]
			if got.Used != want || got.Reason == reason.Banned {
				t.Errorf("%d are used, with the reason %v; want %d and no ban", got.Used, got.Reason, want)
			}
		})
	}
}

func TestFullRedisDecidesForItsCountersAndCreatesNoOthers(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"fixed_window", "sliding_window", "sliding_log", "token_bucket"} {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			server := testenv.Redis(t)
			s := at(server.URL)
			s.limits = fmt.Sprintf(`[{name: user, per: [user], rate: 3/87600h, algorithm: %s}]`, algorithm)
			r, other := s.start(t), s.start(t)
			r.takes("user=held", "allowed")
			server.Do("CONFIG", "SET", "maxmemory", "1")

			other.takes("user=held", "allowed")
			r.takes("user=held", "allowed refused")
			r.takes("user=new", "~allowed ~allowed ~allowed ~refused")
			if err := r.copies.Deliver(); err == nil || server.Do("DBSIZE") != int64(1) {
				t.Errorf("the delivery gave %v and left %v keys, want an error and 1", err, server.Do("DBSIZE"))
			}
			if err := r.copies.Announce(t.Context()); err != nil {
				t.Error(err)
			}

			r.ask(descriptors.Refund, "user=held")
			if used := other.inspect("user=held")[0].Used; used != 2 {
				t.Errorf("%d are used after a refund, want 2", used)
			}
			if err := other.ClearUsage(t.Context(), other.inspect("user=held")); err != nil {
				t.Error(err)
			}

			server.Do("CONFIG", "SET", "maxmemory", "0")
			r.awaitUsed("user=held", 0)
			r.awaitUsed("user=new", 3)
		})
	}
}

func TestReplicasCountEachOtherThroughRedis(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	s := at(server.URL)
	s.limits = `[{name: user, per: [user], rate: 6/87600h}]`
	first, second, gone := s.start(t), s.start(t), s.start(t)
	announce := func(r *replica) {
		if err := r.copies.Announce(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	announce(gone)
	gone.copies.Close()
	announce(first)
	announce(second)

	server.Kill()
	second.awaitBreaker()
	second.takes("user=a", "~allowed ~allowed ~allowed ~refused")
}

func TestUnreadableKeyHoldsUpNoOtherDelivery(t *testing.T) {
	server := testenv.Redis(t)
	r := setup{Options: redis.Options{URL: server.URL}, limits: `[{name: user, per: [user], rate: 9/87600h, algorithm: sliding_log}]`}.start(t)
	r.takes("user=0", "allowed")
	server.Do("SET", server.Do("RANDOMKEY"), "written by somebody else")
	gone, cancel := context.WithDeadline(t.Context(), time.Unix(0, 0))
	defer cancel()
	for user := range 40 {
		r.DecideOne(gone, request(descriptors.Record, fmt.Sprint("user=", user)))
	}
	if r.copies.Deliver() == nil {
		t.Error("the unreadable key gave no error")
	}
	r.wantRecords(1, 0)
}

func TestWhatAFullRedisSkippedArrivesThoughItsReplyWasLost(t *testing.T) {
	server := testenv.Redis(t)
	network := testenv.Relay(t, server.Addr)
	r := at("redis://" + network.Addr).start(t)
	const users = 40
	for user := range users / 2 {
		r.takes(fmt.Sprint("user=", user), "allowed")
	}
	server.Do("CONFIG", "SET", "maxmemory", "1")
	gone, cancel := context.WithDeadline(t.Context(), time.Unix(0, 0))
	defer cancel()
	for user := range users {
		r.DecideOne(gone, request(descriptors.Record, fmt.Sprint("user=", user)))
	}
	r.takes("user=x", "~allowed")
	network.CutAtNextReply()
	if r.copies.Deliver() == nil {
		t.Fatal("the delivery was not cut")
	}
	server.Do("CONFIG", "SET", "maxmemory", "0")
	r.awaitRecovery()
	r.wantRecords(0, 0)
	for user := range users / 2 {
		r.awaitUsed(fmt.Sprint("user=", user), 2)
		r.awaitUsed(fmt.Sprint("user=", user+users/2), 1)
	}
}
