package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/testenv/fleet"
)

// awaitAllowance waits until a replica has admitted a request without asking Redis.
func awaitAllowance(t *testing.T, replica *fleet.Replica) {
	t.Helper()
	testenv.Eventually(t, func() error {
		replica.Take(fleet.Caller("quota", "fixed_window", "canary"+replica.GRPC))
		if bytes.Contains(readMetrics(t, replica.HTTP), []byte("rlsd_redis_tolerated_total 0\n")) {
			return errors.New("nothing has been tolerated")
		}
		return nil
	})
}

// spreadCaller is a caller with its own way of choosing a replica for each call.
type spreadCaller struct {
	attributes map[string]string
	choose     func(call, replicas int) int
	calls      int
	admitted   int64
}

func spreadCallers() (callers []*spreadCaller) {
	for _, algorithm := range algorithms.Names() {
		r := rand.New(rand.NewPCG(1, 2))
		for name, choose := range map[string]func(call, replicas int) int{
			"even":   func(call, replicas int) int { return call % replicas },
			"skewed": func(_, replicas int) int { return min(int(r.ExpFloat64()), replicas-1) },
			"bursty": func(call, replicas int) int { return call / 45 % replicas },
		} {
			callers = append(callers, &spreadCaller{attributes: fleet.Caller("quota", algorithm, name), choose: choose})
		}
	}
	return callers
}

func TestToleranceIsNeverPassedAndRedisEndsUpExact(t *testing.T) {
	t.Parallel()
	const count, most = 440, 462
	limits := fleet.InEachAlgorithm("quota", count, fleet.Decade)
	for size, redisMode := range map[int]string{1: "standalone", 3: "cluster", 10: "standalone"} {
		t.Run(fmt.Sprint(size, " replicas"), func(t *testing.T) {
			url := testenv.Redis(t).URL
			if redisMode == "cluster" {
				url = testenv.Cluster(t, 3, 0).URL
			}
			flags := []string{"--redis", url, "--redis-mode", redisMode, "--redis-timeout", "1m", "--tolerance", "5%", "--drain", "0s"}
			replicas := fleet.Start(t, size, limits, flags...)
			for _, replica := range replicas {
				awaitAllowance(t, replica)
			}

			callers := spreadCallers()
			call := func(times int) {
				var running sync.WaitGroup
				for _, c := range callers {
					running.Go(func() {
						for range times {
							answer := replicas[c.choose(c.calls, len(replicas))].Take(c.attributes)
							c.calls++
							if answer.GetAllowed() {
								c.admitted++
							}
							if answer.GetDegraded() || (!answer.GetAllowed() && c.admitted < count) {
								t.Errorf("%v got %v with %d admitted", c.attributes, answer, c.admitted)
							}
						}
					})
				}
				running.Wait()
			}

			call(150)
			evicting := fleet.Start(t, 1, limits, append(flags, "--max-counters", "90")...)[0]
			replicas = append(replicas, evicting)
			call(100)
			awaitAllowance(t, evicting)
			call(100)
			stopCleanly(t, replicas[0].RLSDServer)
			replicas = replicas[1:]
			call(150)
			for _, replica := range replicas {
				stopCleanly(t, replica.RLSDServer)
			}

			reader := fleet.Start(t, 1, limits, flags...)[0]
			for _, c := range callers {
				usage, err := reader.Usage(c.attributes)
				if err != nil || c.admitted > most || usage.Used != c.admitted {
					t.Errorf("%v: %d were admitted, and Redis has %d (%v)", c.attributes, c.admitted, usage.Used, err)
				}
			}
		})
	}
}
