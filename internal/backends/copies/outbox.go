package copies

import (
	"slices"
	"sync"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/keys"
)

const (
	// A tolerated cost waits for others to join it, from minWait to maxWait.
	minWait = 600 * algorithms.Millisecond
	maxWait = 800 * algorithms.Millisecond
)

// outbox is the counters that have something unsent.
type outbox struct {
	// urgent has those that go in the next deliveries, and waiting those that go when they are due.
	// Both have the oldest first.
	urgent  []*estimate
	waiting []waiter
	// dequeued counts those that have been taken from urgent.
	dequeued int
	// keptAtShedding is the length of urgent after the last shedding.
	keptAtShedding int
	// inDoubt has the deliveries that may have been applied, by shard. Until one is known to be, it
	// is sent again as it is, and no other goes to its shard.
	inDoubt    map[keys.Tag]*delivery
	lastNumber int64

	// wake hears of each urgent counter, and alarm rings when the first waiter can wait no longer.
	wake  chan struct{}
	alarm *time.Timer
	// delivering is locked while deliveries are under way. The store's lock guards the fields above.
	delivering sync.Mutex
}

type waiter struct {
	estimate *estimate
	since    algorithms.Micros
}

func newOutbox() outbox {
	return outbox{inDoubt: map[keys.Tag]*delivery{}, wake: make(chan struct{}, 1), alarm: time.NewTimer(0)}
}

// sendSoon has what is unsent of a counter go in the next delivery.
func (o *outbox) sendSoon(e *estimate) {
	if !o.enqueue(e) {
		return
	}
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// sendLater has what is unsent of a counter go within maxWait.
func (o *outbox) sendLater(e *estimate, now algorithms.Micros) {
	if e.isWaiting {
		return
	}
	e.isWaiting = true
	o.waiting = append(o.waiting, waiter{estimate: e, since: now})
	if len(o.waiting) == 1 {
		o.alarm.Reset(maxWait.Duration())
	}
}

// hasten makes urgent the waiters that are due by some moment.
func (o *outbox) hasten(dueBy, now algorithms.Micros) {
	for len(o.waiting) > 0 && o.waiting[0].since+minWait <= dueBy {
		e := o.waiting[0].estimate
		o.waiting[0] = waiter{}
		o.waiting = o.waiting[1:]
		e.isWaiting = false
		o.enqueue(e)
	}
	if len(o.waiting) > 0 {
		o.alarm.Reset((o.waiting[0].since + maxWait - now).Duration())
	}
}

// enqueue makes a counter urgent, and reports whether it was not before.
func (o *outbox) enqueue(e *estimate) bool {
	if e.isUrgent {
		return false
	}
	e.isUrgent = true
	o.urgent = append(o.urgent, e)
	return true
}

func (o *outbox) dequeue() *estimate {
	e := o.urgent[0]
	o.urgent[0] = nil
	o.urgent = o.urgent[1:]
	o.dequeued++
	e.isUrgent = false
	return e
}

// shedForgotten keeps the urgent queue from growing without bound, while an outage evicts counters
// faster than failed deliveries go through them.
func (o *outbox) shedForgotten(copies int) {
	if len(o.urgent) > max(o.keptAtShedding, copies)*5/4 {
		o.urgent = slices.DeleteFunc(o.urgent, func(e *estimate) bool { return e.isForgotten })
		o.keptAtShedding = len(o.urgent)
	}
}

// all returns each estimate that waits for a delivery, or for one to be sent again.
func (o *outbox) all() []*estimate {
	all := slices.Clone(o.urgent)
	for _, w := range o.waiting {
		if !w.estimate.isUrgent {
			all = append(all, w.estimate)
		}
	}
	for _, d := range o.inDoubt {
		for _, counter := range d.counters {
			if e := counter.estimate; !e.isUrgent && !e.isWaiting {
				all = append(all, e)
			}
		}
	}
	return all
}
