package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/testenv/fleet"
	"github.com/rlsd/rlsd/loadtest/load"
)

const (
	farRate = 1000 // calls a second, over all replicas
	// farWarmUp lets new replicas connect and find each other.
	farWarmUp = 2 * time.Second
	// maxExtraFailures is in percent of the calls, and maxOver in percent of the limit.
	maxExtraFailures = 1.0
	maxOver          = 5.0
	// maxPeerFailures is the percentage past which matching the peer would show nothing.
	maxPeerFailures = 10.0

	farCallers = 20
	farLimit   = 100
)

// farRedis starts a Redis, and returns an address that is roundTrip away from it.
func farRedis(t testenv.TB, roundTrip time.Duration) string {
	network := testenv.Relay(t, testenv.Redis(t).Addr)
	network.SetRoundTrip(roundTrip)
	return network.Addr
}

// spread sends farRate calls a second over the servers, and returns their sum.
func (s *settings) spread(t testenv.TB, servers []string, config load.Config) (sum load.Counts) {
	config.Rate = farRate / float64(len(servers))
	config.Duration = s.Far
	config.Connections = 1
	config.InFlight = 1024
	results := make([]load.Result, len(servers))
	var running sync.WaitGroup
	for i, addr := range servers {
		running.Go(func() {
			config := config
			config.Addr = addr
			result, err := load.Run(context.Background(), config)
			if err != nil {
				t.Errorf("%v", err)
			}
			results[i] = result
		})
	}
	running.Wait()
	for _, r := range results {
		sum.Calls += r.Calls
		sum.Errors += r.Errors
		sum.Late += r.Late
		sum.Admitted += r.Admitted
		sum.Degraded += r.Degraded
	}
	return sum
}

func percent(part, whole int64) float64 { return 100 * float64(part) / float64(whole) }

const treeLimits = "{domain: bench, descriptors: [{key: account, rate_limit: {unit: hour, requests_per_unit: 1000000}}]}"

// measureFarDropIn runs the drop-in and the peer at the same time, so that a busy machine slows both.
func (s *settings) measureFarDropIn(t testenv.TB, out io.Writer) {
	fmt.Fprintf(out, "\nThree replicas of the drop-in, and %d calls a second.\n\n", farRate)
	fmt.Fprintln(out, "| Redis away | Deadline | Failed or late | The peer |")
	fmt.Fprintln(out, "| --: | --: | --: | --: |")
	for _, roundTrip := range []time.Duration{6 * time.Millisecond, 11 * time.Millisecond, 15 * time.Millisecond, 40 * time.Millisecond} {
		deadline := max(s.Deadline, roundTrip*4/3)
		var ours, theirs float64
		run := func(failures *float64, server testenv.RateLimitConfig) {
			err := testenv.Run(func(t testenv.TB) { *failures = s.failuresOf(t, server, roundTrip, deadline) })
			if err != nil {
				t.Errorf("%v", err)
			}
		}
		dropIn := testenv.RateLimitConfig{Binary: testenv.RLSDBinary(t), Args: []string{"ratelimit"}}
		var running sync.WaitGroup
		running.Go(func() { run(&ours, dropIn) })
		peer := "needs PEER"
		if s.Peer != "" {
			run(&theirs, testenv.RateLimitConfig{Binary: s.Peer})
			peer = fmt.Sprintf("%.2f%%", theirs)
		}
		running.Wait()

		fmt.Fprintf(out, "| %v | %v | %.2f%% | %s |\n", roundTrip, deadline.Round(time.Millisecond), ours, peer)
		if theirs > maxPeerFailures {
			t.Errorf("with Redis %v away, the peer failed %.0f%% of calls: the machine is too busy to compare", roundTrip, theirs)
		} else if ours > theirs+maxExtraFailures {
			t.Errorf("with Redis %v away, %.2f%% of calls failed, want %.2f%% at most", roundTrip, ours, theirs+maxExtraFailures)
		}
	}
}

// failuresOf returns the percentage of calls that replicas of a server do not answer in time.
func (s *settings) failuresOf(t testenv.TB, server testenv.RateLimitConfig, roundTrip, deadline time.Duration) float64 {
	server.Limits = treeLimits
	server.Env = []string{"REDIS_URL=" + farRedis(t, roundTrip)}
	var addrs []string
	for range replicaCount {
		_, addr := server.Start(t)
		addrs = append(addrs, addr)
	}
	time.Sleep(farWarmUp)
	sum := s.spread(t, addrs, load.Config{
		Request:  load.Request{Interface: load.Envoy, Domain: "bench", Descriptors: []string{"account={key}"}},
		Keys:     load.Keys{Pattern: load.Uniform, Count: 1000},
		Deadline: deadline,
	})
	return percent(sum.Errors+sum.Late, sum.Calls)
}

var farLimits = fleet.InEachAlgorithm("local", farLimit, "1h") +
	fleet.InEachAlgorithm("deny", farLimit, "1h", "on_failure: deny", "ban: 1h")

// measureFarServe has a few callers ask for far more than their limit, in each algorithm in turn.
func (s *settings) measureFarServe(t testenv.TB, out io.Writer, roundTrip time.Duration) {
	replicas := fleet.Start(t, replicaCount, farLimits, "--redis", "redis://"+farRedis(t, roundTrip))
	time.Sleep(farWarmUp)
	fmt.Fprintf(out, "\nThree replicas with Redis %v away, and %d calls a second from %d callers on %d/1h, with a deadline of %v.\n\n",
		roundTrip, farRate, farCallers, farLimit, s.Deadline)
	fmt.Fprintln(out, "| Algorithm | on_failure | Admitted | Redis holds | Banned below the limit | Degraded | Late | Failed |")
	fmt.Fprintln(out, "| --- | --- | --: | --: | --: | --: | --: | --: |")
	for _, algorithm := range algorithms.Names() {
		for _, onFailure := range []string{"local", "deny"} {
			s.overload(t, out, replicas, onFailure, algorithm)
		}
	}
}

// overload prints one row of measureFarServe, and fails if it is past a bound.
func (s *settings) overload(t testenv.TB, out io.Writer, replicas []*fleet.Replica, limit, algorithm string) {
	var addrs []string
	for _, r := range replicas {
		addrs = append(addrs, r.GRPC)
	}
	avoidEndOfHour(s.Far + 2*catchUp)
	attributes := fmt.Sprintf("limit=%s,algorithm=%s,user={key}", limit, algorithm)
	sum := s.spread(t, addrs, load.Config{
		Request:  load.Request{Interface: load.Native, Domain: fleet.Domain, Attributes: attributes},
		Keys:     load.Keys{Pattern: load.Uniform, Count: farCallers},
		Deadline: s.Deadline,
	})
	time.Sleep(catchUp)

	var held, banned int64
	for key := range farCallers {
		usage, err := replicas[0].Usage(fleet.Caller(limit, algorithm, fmt.Sprintf("%012d", key)))
		if err != nil {
			t.Fatalf("%v", err)
		}
		held += usage.Used
		if usage.BannedFor > 0 && usage.Used < farLimit {
			banned++
		}
	}
	fmt.Fprintf(out, "| %s | %s | %d | %d | %d | %.1f%% | %.2f%% | %d |\n", algorithm, limit, sum.Admitted, held, banned,
		percent(sum.Degraded, sum.Calls), percent(sum.Late, sum.Calls), sum.Errors)

	const exact = farCallers * farLimit
	if percent(sum.Admitted-exact, exact) > maxOver {
		t.Errorf("%s, %s: %d admitted of %d", algorithm, limit, sum.Admitted, exact)
	}
	// A call that failed may have been admitted just as its caller gave up.
	if held > sum.Admitted+sum.Errors || banned > 0 {
		t.Errorf("%s, %s: Redis holds %d for %d admitted, and %d are banned below the limit", algorithm, limit, held, sum.Admitted, banned)
	}
}

// avoidEndOfHour waits for the next hour if it starts within d, since a new window admits more.
func avoidEndOfHour(d time.Duration) {
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < d {
		time.Sleep(left)
	}
}
