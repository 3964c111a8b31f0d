package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/loadtest/load"
)

// trial is one load on one server, and what each round of it measured.
type trial struct {
	name    string
	server  *server
	config  load.Config
	envoy   *testenv.EnvoyProxy // in front of the server, or nil
	newKeys bool                // every run has keys of its own
	results []round
}

// round is one measurement of a trial.
type round struct {
	load.Result
	envoyCPU   float64 // the part of CPU.Total that is not the server's or its store's
	roundTrips float64 // to Redis, counted as the times that it wrote replies to a socket
}

// present leaves out the trials that are nil.
func present(trials ...*trial) []*trial {
	return slices.DeleteFunc(trials, func(t *trial) bool { return t == nil })
}

// next returns the load for a trial's next run.
func (b *bench) next(t *trial) load.Config {
	config := t.config
	if t.newKeys {
		config.Keys.First = rand.Int64N(load.MaxFirstKey)
	}
	if t.server.sendsWithin > 0 {
		config.Drain = func() { b.drain(t) }
	}
	return config
}

// drain waits until a server with a tolerance has sent Redis the cost that it admitted.
func (b *bench) drain(t *trial) {
	time.Sleep(t.server.sendsWithin)
	// Only a saturated server falls behind. At a low rate, asking it would add to its CPU.
	if t.config.Rate > 0 {
		return
	}
	giveUp := time.Now().Add(time.Minute)
	for b.hasUnsent(t.server) && time.Now().Before(giveUp) {
		time.Sleep(200 * time.Millisecond)
	}
}

// newTrial returns the usual load: 256 calls in flight on four connections,
// over 100,000 keys.
func (b *bench) newTrial(name string, s *server, request load.Request) *trial {
	addr := s.grpc
	if request.Interface == load.HTTP {
		addr = s.http
	}
	inFlight := 256
	if request.Interface == load.Batch {
		inFlight = 16
	}
	return &trial{name: name, server: s, config: load.Config{
		Addr: addr, Request: request, Keys: load.Keys{Pattern: load.Uniform, Count: 100_000},
		InFlight: inFlight, Connections: 4, Duration: b.Duration, PIDs: s.pids(),
	}}
}

// measure warms the trials up and then runs them in turns, so that a change in
// the machine's speed touches them all alike.
func (b *bench) measure(trials ...*trial) {
	for _, t := range trials {
		b.warmUp(t)
	}
	for _, t := range trials {
		time.Sleep(time.Until(t.server.allowanceAt))
	}
	for range b.Rounds {
		for _, t := range trials {
			b.record(t)
		}
	}
	for _, t := range trials {
		if b.Profile != "" && t.server.admin != "" {
			b.profile(t)
		}
	}
}

func (b *bench) warmUp(t *trial) {
	config := b.next(t)
	config.Duration /= 4
	b.send(config)
}

// record runs one round.
func (b *bench) record(t *trial) {
	const writes = "total_writes_processed:"
	writesBefore := b.redisTotal(t.server, writes)
	r := round{Result: b.send(b.next(t))}
	r.roundTrips = b.redisTotal(t.server, writes) - writesBefore
	if t.envoy != nil {
		r.envoyCPU = r.CPU.Processes[t.envoy.PID()]
	}
	if t.server.sendsWithin > 0 && b.hasUnsent(t.server) {
		b.Errorf("%s: cost was still unsent after a round, so its CPU is too low", t.name)
	}
	t.results = append(t.results, r)

	own := r.CPU.Processes[t.server.process.PID()]
	log.Printf("  %s, %s: %.0f/s, CPU %.2f + %.2f in Redis (generator %.2f), p50 %.0f, p99 %.0f µs, %.1f round trips for 100",
		b.scenario, t.name, r.Throughput(), own, cpu.of(r)-own, r.CPU.Generator, r.Latency.P50, r.Latency.P99, roundTrips.of(r))
}

// send runs a load, and fails unless the server admitted just what
// config.Limit allows or, without one, everything.
func (b *bench) send(config load.Config) load.Result {
	if config.Limit > 0 {
		config.Keys.First = rand.Int64N(load.MaxFirstKey)
	}
	result, err := load.Run(context.Background(), config)
	b.must(err)
	b.must(result.Check())
	if config.Limit == 0 && result.Refused > 0 {
		b.Fatalf("%d of %d checks were refused, want none", result.Refused, result.Decisions())
	}
	return result
}

// fill makes one check of each of a trial's keys, in batches.
func (b *bench) fill(t *trial) {
	config := t.config
	config.Request.Interface = load.Batch
	config.Request.BatchSize = batchSize
	config.Keys.Pattern = load.Spray
	// About as many checks in flight as the trial has. Many more could outlast the Redis timeout.
	config.InFlight = 1 + config.InFlight/batchSize
	config.Rate = 0
	config.Duration = 0
	config.Calls = max(1, config.Keys.Count/batchSize)
	b.send(config)
}

func (b *bench) profile(t *trial) {
	config := b.next(t)
	seconds := int(math.Ceil(config.Duration.Seconds()))
	config.Duration = time.Duration(seconds) * time.Second
	path := filepath.Join(b.Profile, b.scenario+"-"+strings.ReplaceAll(t.name, " ", "-")+".pprof")

	saved := make(chan error, 1)
	go func() {
		profile, err := download(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", t.server.admin, seconds))
		if err == nil {
			err = os.WriteFile(path, profile, 0o600)
		}
		saved <- err
	}()
	b.send(config)
	b.must(<-saved)
	log.Printf("  saved %s", path)
}
