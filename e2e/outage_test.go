package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/testenv/fleet"
)

// takeInTurn makes n calls, to each replica in turn, and returns how many were admitted.
func takeInTurn(replicas []*fleet.Replica, caller map[string]string, n int) (admitted int64) {
	for i := range n {
		if replicas[i%len(replicas)].Take(caller).GetAllowed() {
			admitted++
		}
	}
	return admitted
}

// awaitUsage waits until Redis has between least and most for a caller, and no ban.
func awaitUsage(t *testing.T, reader *fleet.Replica, caller map[string]string, least, most int64) {
	t.Helper()
	testenv.Eventually(t, func() error {
		usage, err := reader.Usage(caller)
		if err != nil {
			return err
		}
		if usage.Used < least || usage.Used > most || usage.BannedFor > 0 {
			return fmt.Errorf("%v has used %d and is banned for %d s, want %d to %d and no ban", caller, usage.Used, usage.BannedFor, least, most)
		}
		return nil
	})
}

func TestOutageLosesNeitherAQuotaNorWhatWasAdmitted(t *testing.T) {
	t.Parallel()
	limits := fleet.InEachAlgorithm("quota", 1000, fleet.Decade)
	for _, fault := range testenv.FaultsThatKeepData() {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			outage := fault.Stage(t)
			replicas := fleet.Start(t, 3, limits, "--redis", outage.URL, "--redis-timeout", "2s")
			names := algorithms.Names()
			// Each algorithm has a caller who will be near its quota, and one who will not.
			near, light := make([]int64, len(names)), make([]int64, len(names))
			take := func(nearCalls, lightCalls int) {
				var callers sync.WaitGroup
				for i, name := range names {
					callers.Go(func() { near[i] += takeInTurn(replicas, fleet.Caller("quota", name, "near"), nearCalls) })
					callers.Go(func() { light[i] += takeInTurn(replicas, fleet.Caller("quota", name, "light"), lightCalls) })
				}
				callers.Wait()
			}

			take(990, 30)
			outage.Begin()
			take(90, 90)
			outage.End()
			take(90, 90)

			underWay := int64(len(replicas)) // a caller's first call to each replica
			reader := fleet.Start(t, 1, limits, "--redis", outage.URL)[0]
			for i, name := range names {
				if near[i] < 990 || near[i] > 990+13 || light[i] != 210 {
					t.Errorf("%s admitted %d and %d, want 990 to 1003 and 210", name, near[i], light[i])
				}
				awaitUsage(t, reader, fleet.Caller("quota", name, "near"), near[i]-underWay, near[i]+underWay)
				awaitUsage(t, reader, fleet.Caller("quota", name, "light"), light[i]-underWay, light[i]+underWay)
			}
		})
	}
}

func TestNobodyIsChargedOrBannedForAnAttemptRefusedWhileRedisWasLate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		replicas, used int
		fields         string
		mayAdmit       bool
	}{
		"deny":                 {replicas: 3, used: 9, fields: "on_failure: deny, ban: 1h"},
		"local near the limit": {replicas: 3, used: 9, fields: "on_failure: local, ban: 1h", mayAdmit: true},
		"local at the limit":   {replicas: 1, used: 10, fields: "on_failure: local, ban: 1h"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := testenv.Redis(t)
			limits := fleet.InEachAlgorithm("login", 10, fleet.Decade, c.fields)
			replicas := fleet.Start(t, c.replicas, limits, "--redis", redis.URL, "--redis-timeout", "1m")
			for _, algorithm := range algorithms.Names() {
				caller := fleet.Caller("login", algorithm, "ada")
				before := takeInTurn(replicas, caller, c.used)

				redis.Freeze() // the takes that reach it run when it wakes
				admitted, unanswered := takeAtOnce(replicas, caller, 9)
				redis.Thaw()

				if before != int64(c.used) || admitted == 9 || (admitted > 0 && !c.mayAdmit) {
					t.Fatalf("%s admitted %d of %d with Redis, and %d of 9 without", algorithm, before, c.used, admitted)
				}
				most := before + admitted
				if c.mayAdmit {
					most += unanswered
				}
				for _, reader := range replicas {
					awaitUsage(t, reader, caller, before+admitted, most)
				}
			}
		})
	}
}

// takeAtOnce makes n calls with a short deadline, spread over the replicas. On a busy machine, some
// may end before their answer arrives.
func takeAtOnce(replicas []*fleet.Replica, caller map[string]string, n int) (admitted, unanswered int64) {
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() {
			answer, err := replicas[i%len(replicas)].TakeWithin(500*time.Millisecond, caller)
			if err != nil {
				atomic.AddInt64(&unanswered, 1)
			} else if answer.GetAllowed() {
				atomic.AddInt64(&admitted, 1)
			}
		})
	}
	callers.Wait()
	return admitted, unanswered
}
