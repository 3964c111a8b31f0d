// Package remotetest is a [backends.Remote] in memory whose faults a test chooses, for tests that
// need thousands of outages or an exact order of events. The same promises are tested on real Redis.
package remotetest

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/keys"
)

// ErrDown is the error of whatever has failed.
var ErrDown = errors.New("the node is down")

// Remote is not safe for concurrent use. Any number of replicas may share one.
type Remote struct {
	// Counters has the counters.
	Counters *memory.Store
	// Down fails every call.
	Down bool
	// IsDown, unless nil, fails some charges, as a cluster with a dead node does.
	IsDown func(*backends.Charge) bool
	// Slow keeps the answers to Apply back until [Remote.Answer].
	Slow bool
	// LosesReplies makes a delivery fail after it has been applied.
	LosesReplies bool
	// Requests counts those that Apply has been given.
	Requests int

	now           func() time.Time
	late          []*lateCharge
	receipts      map[keys.Key]int64
	announcements map[string]announcement
}

type announcement struct {
	text   string
	expiry time.Time
}

// New returns a healthy remote store that reads the time from now.
func New(now func() time.Time) *Remote {
	return &Remote{
		Counters:      memory.New(memory.DefaultMaxCounters, now),
		now:           now,
		receipts:      map[keys.Key]int64{},
		announcements: map[string]announcement{},
	}
}

// Apply implements [backends.Remote].
func (r *Remote) Apply(ctx context.Context, requests []backends.Request) {
	for _, request := range requests {
		r.Requests++
		r.apply(ctx, request)
		if !r.Slow {
			continue
		}
		for i := range request {
			late := &lateCharge{outcome: request[i].Outcome}
			r.late = append(r.late, late)
			request[i].Outcome = backends.Outcome{Err: backends.ErrTimeout, MayHaveRun: true, Late: late}
		}
	}
}

// apply fails the charges that are down, and applies the others as one shard.
func (r *Remote) apply(ctx context.Context, request backends.Request) {
	var reachable []*backends.Charge
	var shard backends.Request
	quotaIsSplit := false
	for i := range request {
		ch := &request[i]
		if r.Down || (r.IsDown != nil && r.IsDown(ch)) {
			ch.Outcome = backends.Outcome{Err: ErrDown}
			quotaIsSplit = quotaIsSplit || ch.Quota
		} else {
			reachable = append(reachable, ch)
			shard = append(shard, *ch)
		}
	}
	for i := range shard {
		shard[i].Advisory = shard[i].Advisory || (shard[i].Quota && quotaIsSplit)
	}
	r.Counters.Apply(ctx, []backends.Request{shard})
	for i, ch := range reachable {
		ch.Outcome = shard[i].Outcome
	}
}

type lateCharge struct {
	outcome backends.Outcome
	follow  func(backends.Outcome)
}

func (l *lateCharge) Then(follow func(backends.Outcome)) { l.follow = follow }

// Late returns the number of charges whose answers are being kept back.
func (r *Remote) Late() int { return len(r.late) }

// Answer lets the oldest of those answers arrive.
func (r *Remote) Answer(charges int) {
	for _, late := range r.late[:charges] {
		late.follow(late.outcome)
	}
	r.late = r.late[charges:]
}

// Shard implements [backends.Remote].
func (r *Remote) Shard(key keys.Key) keys.Tag { return key.Tag() }

// Deliver implements [backends.Remote].
func (r *Remote) Deliver(deliveries []backends.Delivery) {
	for _, d := range deliveries {
		if d.Number <= r.receipts[d.Receipt] {
			r.apply(context.Background(), withoutCosts(d.Charges))
		} else {
			r.apply(context.Background(), d.Charges)
		}
		if d.Charges[0].Err != nil {
			continue
		}
		r.receipts[d.Receipt] = d.Number
		if r.LosesReplies {
			for i := range d.Charges {
				d.Charges[i].Outcome = backends.Outcome{Err: ErrDown, MayHaveRun: true}
			}
		}
	}
}

func withoutCosts(charges backends.Request) backends.Request {
	for i := range charges {
		charges[i].Cost = 0
	}
	return charges
}

// Announce implements [backends.Remote].
func (r *Remote) Announce(_ context.Context, replica, text string, ttl time.Duration) ([]string, error) {
	if r.Down {
		return nil, ErrDown
	}
	now := r.now()
	r.announcements[replica] = announcement{text: text, expiry: now.Add(ttl)}
	maps.DeleteFunc(r.announcements, func(_ string, a announcement) bool { return !a.expiry.After(now) })

	var all []string
	for _, a := range r.announcements {
		all = append(all, a.text)
	}
	return all, nil
}
