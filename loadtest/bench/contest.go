package main

import (
	"time"

	"github.com/rlsd/rlsd/loadtest/load"
)

// contest is one load on the peer and on rlsd, exact and with a tolerance. Each has a Redis of its own.
type contest struct {
	store     store
	roundTrip time.Duration // to a standalone Redis; zero leaves it on loopback
	request   load.Request
	zipf      bool    // otherwise every key is as likely as any other
	rate      float64 // calls a second; zero saturates the server
	goals     []goal
}

// goal is a metric, with the targets for its ratio to the peer's.
type goal struct {
	metric          metric
	exact, tolerant target
}

// entrants are the trials of a contest. All but exact are nil if the flags leave them out.
type entrants struct {
	peer, exact *trial
	tolerant    *trial // has seen every key
	cold        *trial // has a tolerance too, but begins each round with keys that it has not seen
}

func (e entrants) trials() []*trial { return present(e.peer, e.exact, e.tolerant, e.cold) }

// run measures the contest and prints its goals.
func (c contest) run(b *bench) { c.measure(b, c.enter(b)) }

// enter starts the servers.
func (c contest) enter(b *bench) entrants {
	var e entrants
	// These start first, so that their wait for an allowance overlaps the rest.
	if b.Tolerance != "0" {
		e.tolerant = c.newTrial(b, "tolerance", b.startTolerant(c.store, c.roundTrip))
		e.cold = c.newTrial(b, "cold start", b.startTolerant(c.store, c.roundTrip))
		e.cold.newKeys = true
		b.fill(e.tolerant)
	}
	e.exact = c.newTrial(b, "exact", b.startRLSDAt(c.store, c.roundTrip))
	if b.Peer != "" {
		e.peer = c.newTrial(b, "peer", b.startPeer(c.store, c.roundTrip))
	}
	return e
}

func (c contest) newTrial(b *bench, name string, s *server) *trial {
	t := b.newTrial(name, s, c.request)
	t.config.Rate = c.rate
	if c.zipf {
		t.config.Keys.Pattern = load.Zipf
	}
	// Calls that are waiting for a far Redis must not hold back those that fall due.
	t.config.InFlight += int(4 * c.rate * c.roundTrip.Seconds())
	return t
}

func (c contest) measure(b *bench, e entrants) {
	b.measure(e.trials()...)
	for _, g := range c.goals {
		b.compare(g.metric, e.exact, e.peer, g.exact)
		if e.tolerant != nil {
			b.compare(g.metric, e.tolerant, e.peer, g.tolerant)
			b.compare(g.metric, e.cold, e.peer, target{inverts: g.tolerant.inverts})
		}
	}
}

// fixedRate is the cost at a load that leaves little to batch.
func fixedRate(rate float64, request load.Request) contest {
	return contest{store: standalone, request: request, rate: rate, goals: []goal{
		{metric: cpu, exact: timesLess(1.4), tolerant: timesLess(2.5)},
	}}
}

// zipfKeys has a few callers make most of the calls.
func (b *bench) zipfKeys() {
	c := fixedRate(5000, oneLimit)
	c.zipf = true
	e := c.enter(b)
	c.measure(b, e)
	for _, t := range present(e.exact, e.tolerant, e.cold) {
		want := noTarget
		if t == e.tolerant {
			want = under(5)
		}
		b.report(t.name+": "+roundTrips.name, t.median(roundTrips), want)
	}
}

// farRedis compares a latency at 5,000 calls a second. With a tolerance it should be the peer's
// divided by factor.
func (b *bench) farRedis(roundTrip time.Duration, latency metric, factor float64) {
	c := contest{store: standalone, roundTrip: roundTrip, request: oneLimit, rate: 5000, goals: []goal{
		{metric: latency, exact: noWorse, tolerant: timesLess(factor)},
	}}
	e := c.enter(b)
	c.measure(b, e)
	for _, t := range present(e.exact, e.tolerant, e.cold) {
		var degraded int64
		for _, r := range t.results {
			degraded += r.Degraded
		}
		b.report(t.name+": degraded answers", float64(degraded), atMost(0))
	}
}

func (b *bench) saturateRedis(request load.Request) {
	c := contest{store: standalone, request: request, goals: []goal{
		{metric: cpu, exact: timesLess(3), tolerant: timesLess(4)},
	}}
	e := c.enter(b)
	c.measure(b, e)
	// With a tolerance much of the cost is sent after the round, so its rate could not be kept up.
	b.compare(throughput, e.exact, e.peer, timesMore(2.5))
	b.report("exact: peak resident MB", b.peakMB(e.exact.server), under(256))
}

// saturateCluster has no target for the tolerance, since nearly every call leaves a cost to be sent
// to a slot of its own.
func (b *bench) saturateCluster(request load.Request) {
	c := contest{store: cluster, request: request, goals: []goal{
		{metric: cpu, exact: timesLess(2.5), tolerant: anyLess},
	}}
	c.run(b)
}

var clusterZipf = contest{store: cluster, request: oneLimit, zipf: true, goals: []goal{
	{metric: cpu, exact: timesLess(2.5), tolerant: timesLess(4)},
}}
