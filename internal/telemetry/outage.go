package telemetry

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// outageQuiet is how long an outage lasts after its last decision, so that a Redis that comes and
// goes makes one outage and not many.
const outageQuiet = 10 * time.Second

// Cause is why a request was decided without Redis.
type Cause uint8

const (
	// Away means that a node has failed or cannot be reached.
	Away Cause = iota
	// Slow means that the answer did not come while the caller could wait.
	Slow
	// Full means that a node has no memory for a counter.
	Full
	// Overloaded means that this replica had too much waiting for Redis.
	Overloaded

	causeCount
)

var causeNames = [causeCount]string{Away: "away", Slow: "slow", Full: "full", Overloaded: "overloaded"}

// Outage is a time in which this replica decides some requests without Redis.
type Outage struct {
	// Since and Last are the ends of the first and the latest second that had such a request.
	Since time.Time `json:"since"`
	Last  time.Time `json:"last"`
	// Cause is the commonest in the latest of those seconds, and Error is an example of it.
	Cause string `json:"cause"`
	Error string `json:"error"`
	// Answered counts the requests that `on_failure` decided, and Failed those that it failed.
	Answered uint64 `json:"answered"`
	Failed   uint64 `json:"failed"`
}

// outageWatch counts the decisions made without Redis, and logs when they start and stop.
type outageWatch struct {
	causeOf func(error) Cause

	// These count since the start.
	byCause          [causeCount]atomic.Uint64
	answered, failed atomic.Uint64
	// examples has an error of each cause seen in this second.
	examples [causeCount]atomic.Pointer[string]

	mu sync.Mutex
	// current is nil while there is no outage.
	current *Outage
	// These are the counts at the end of the last second, and before the current outage.
	lastSecond, beforeOutage outageCounts
}

type outageCounts struct {
	byCause          [causeCount]uint64
	answered, failed uint64
}

func (w *outageWatch) note(failure error, answered bool) {
	cause := Away
	if w.causeOf != nil {
		cause = w.causeOf(failure)
	}
	if w.examples[cause].Load() == nil {
		w.examples[cause].Store(new(failure.Error()))
	}
	if answered {
		w.answered.Add(1)
	} else {
		w.failed.Add(1)
	}
	w.byCause[cause].Add(1)
}

func (w *outageWatch) counts() (counts outageCounts) {
	for cause := range causeCount {
		counts.byCause[cause] = w.byCause[cause].Load()
	}
	counts.answered = w.answered.Load()
	counts.failed = w.failed.Load()
	return counts
}

func (c outageCounts) minus(earlier outageCounts) outageCounts {
	for cause := range causeCount {
		c.byCause[cause] -= earlier.byCause[cause]
	}
	c.answered -= earlier.answered
	c.failed -= earlier.failed
	return c
}

// endSecond starts, extends or ends the outage. Both lines are warnings, so that a log that has
// the start also has the end.
func (w *outageWatch) endSecond(now time.Time, log *zap.Logger) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.lastSecond
	w.lastSecond = w.counts()
	second := w.lastSecond.minus(before)

	most := slices.Max(second.byCause[:])
	if most == 0 {
		if w.current != nil && now.Sub(w.current.Last) >= outageQuiet {
			log.Warn("no longer deciding without Redis", w.totals()...)
			w.current = nil
		}
		return
	}

	starts := w.current == nil
	if starts {
		w.current = &Outage{Since: now}
		w.beforeOutage = before
	}
	w.extend(now, Cause(slices.Index(second.byCause[:], most)))
	if starts {
		log.Warn("deciding without Redis", zap.String("cause", w.current.Cause), zap.String("error", w.current.Error))
	}
}

// extend adds a second to the current outage. The caller has the lock.
func (w *outageWatch) extend(now time.Time, cause Cause) {
	total := w.lastSecond.minus(w.beforeOutage)
	w.current.Last = now
	w.current.Answered = total.answered
	w.current.Failed = total.failed
	w.current.Cause = causeNames[cause]
	if example := w.examples[cause].Load(); example != nil {
		w.current.Error = *example
	}
	for i := range w.examples {
		w.examples[i].Store(nil)
	}
}

// totals describes the current outage. The caller has the lock.
func (w *outageWatch) totals() []zap.Field {
	fields := []zap.Field{
		zap.Duration("lasted", w.current.Last.Sub(w.current.Since).Round(time.Second)+time.Second),
		zap.Uint64("answered", w.current.Answered),
		zap.Uint64("failed", w.current.Failed),
		zap.Namespace("causes"),
	}
	for cause, n := range w.lastSecond.minus(w.beforeOutage).byCause {
		if n > 0 {
			fields = append(fields, zap.Uint64(causeNames[cause], n))
		}
	}
	return fields
}

// stop logs the totals of an outage that has not ended.
func (w *outageWatch) stop(log *zap.Logger) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current != nil {
		log.Warn("stopping after deciding without Redis", w.totals()...)
	}
}

// Outage returns the outage that this replica is in, as of the last whole second, or nil.
func (m *Monitor) Outage() *Outage {
	m.outages.mu.Lock()
	defer m.outages.mu.Unlock()
	if m.outages.current == nil {
		return nil
	}
	return new(*m.outages.current)
}
