// Package telemetry watches decisions: metrics, a log of refusals, the recent activity that the
// status page shows, and traces.
//
// An allowed request costs it a few atomic additions. A refusal costs one more, and only a
// bounded number of them each second are looked at further.
package telemetry

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/reason"
)

// Options are the settings of a Monitor.
type Options struct {
	// LinesPerSecond bounds the lines about refusals, and apart from those, about shadow refusals.
	LinesPerSecond uint
	// DigestKey keys the digests that stand for request values. If it is empty, one is made up.
	DigestKey []byte
	// CauseOf sorts the failures of the store. If it is nil, they all count as [Away].
	CauseOf func(error) Cause
}

// Monitor is a [decision.Observer] that keeps what an operator wants to know.
type Monitor struct {
	log       *zap.Logger
	digestKey []byte
	series    atomic.Pointer[seriesSet]

	duration, flushDuration, flushCharges *histogram

	reasons                          [reason.Count]atomic.Uint64
	failed, degraded, unknownDomains atomic.Uint64

	refusals, shadowRefusals *refusalWatch
	unmatched                unmatchedCalls
	outages                  outageWatch
	// loggedMeter reports that this second has had its line about an unknown meter.
	loggedMeter atomic.Bool

	mu      sync.Mutex
	loads   Loads
	history history
}

// Loads is how the attempts to load limits have gone.
type Loads struct {
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// At is the time of the last success.
	At time.Time `json:"at,omitzero"`
	// Error is why the last attempt failed, if it did.
	Error string `json:"error,omitempty"`
}

// New returns a monitor that knows no policy yet. Its figures for each second need Run.
func New(options Options, log *zap.Logger) *Monitor {
	m := &Monitor{
		log:            log,
		digestKey:      keyOrRandom(options.DigestKey),
		duration:       newHistogram(nanoseconds),
		flushDuration:  newHistogram(nanoseconds),
		flushCharges:   newHistogram(charges),
		refusals:       newRefusalWatch("refused", options.LinesPerSecond),
		shadowRefusals: newRefusalWatch("would have refused", options.LinesPerSecond),
		outages:        outageWatch{causeOf: options.CauseOf},
	}
	m.series.Store(newSeriesSet(nil, new(seriesSet)))
	return m
}

// Loaded takes the outcome of an attempt to load limits.
func (m *Monitor) Loaded(policy *descriptors.Policy, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.loads.Failed++
		m.loads.Error = err.Error()
		return
	}
	m.loads.Succeeded++
	m.loads.At = time.Now()
	m.loads.Error = ""
	m.series.Store(newSeriesSet(policy, m.series.Load()))
}

// Loads returns the outcomes so far.
func (m *Monitor) Loads() Loads {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.loads
}

// Flushed takes the size and time of a round trip to Redis.
func (m *Monitor) Flushed(charges int, took time.Duration) {
	m.flushCharges.observe(int64(charges))
	m.flushDuration.observe(int64(took))
}

// Observe implements [decision.Observer].
func (m *Monitor) Observe(_ context.Context, d *decision.Decision, took time.Duration) {
	m.duration.observe(int64(took))
	if d.UnknownMeter != "" {
		m.noteUnknownMeter(d)
	}
	if d.Failure != nil {
		m.outages.note(d.Failure, d.Err == nil)
	}
	if d.Err != nil {
		if !errors.Is(d.Err, decision.ErrUnknownMeter) { // a caller's mistake is no failure of ours
			m.failed.Add(1)
		}
		return
	}
	if d.Degraded {
		m.degraded.Add(1)
	}

	set := m.series.Load()
	outcome := resultOf(d)
	var domain *domainSeries
	for i := range d.Statuses {
		s := &d.Statuses[i]
		limit := set.limit(s.Rule)
		domain = limit.domain
		r, counts := resultOn(s, outcome)
		if !counts {
			continue
		}
		limit.decisions[r].Add(1)
		if r != allowed && s.Share != nil {
			limit.overShare.Add(1)
		}
		if s.Counted {
			limit.remaining.observe(millionthsLeft(s))
		}
		if r == shadowRefused {
			m.noteRefusal(m.shadowRefusals, d, s)
		}
	}
	if domain == nil {
		domain = set.domain(d.Request.Domain)
	}
	domain.decisions[outcome].Add(1)

	switch {
	case outcome == refused:
		m.reasons[d.Reason].Add(1)
		m.noteRefusal(m.refusals, d, d.RefusedBy)
	case d.UnknownDomain:
		m.unknownDomains.Add(1)
		m.noteUnmatched(d)
	case len(d.Statuses) == 0 && d.Reason == reason.None:
		domain.unmatched.Add(1)
		m.noteUnmatched(d)
	}
}

// millionthsLeft returns the part of its limit that a caller has left.
func millionthsLeft(s *decision.Status) int64 {
	capacity := max(s.Limit.Capacity(), 1)
	return int64(million * float64(s.Remaining) / float64(capacity))
}

// Run closes the figures of each second as it passes, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	tick := time.Tick(time.Second)
	for ctx.Err() == nil {
		select {
		case <-tick:
		case <-ctx.Done(): // what the last second dropped is still to be logged
		}
		m.refusals.endSecond(m.log)
		m.shadowRefusals.endSecond(m.log)
		m.outages.endSecond(time.Now(), m.log)
		m.unmatched.thisSecond.Store(0)
		m.loggedMeter.Store(false)
		m.mu.Lock()
		m.history.endSecond(m.series.Load())
		m.mu.Unlock()
	}
	m.outages.stop(m.log)
}
