// Package decision is the one path from a request to its answer: match, charge, admit.
// It knows neither protobuf nor Redis.
package decision

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/rlsd/rlsd/internal/adaptive"
	"github.com/rlsd/rlsd/internal/adjustments"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/descriptors"
)

// ErrNoPolicy means that no limits have been loaded yet.
var ErrNoPolicy = errors.New("no limits are loaded yet")

// ErrUnknownMeter means that a check has an amount that nothing would count. It is the caller's
// mistake, and nothing is charged.
var ErrUnknownMeter = errors.New("no rule of the domain has this meter")

// Options are the settings of a Decider. The zero value suits a store that never fails.
type Options struct {
	// Shadow allows every request, and only reports what would have been refused.
	Shadow bool

	// OnFailure applies to the rules that do not choose for themselves.
	OnFailure descriptors.OnFailure
	// MaxInFlight, unless zero, bounds the calls that wait for the store or for a turn. Others
	// are decided at once, as if the store had failed.
	MaxInFlight int

	Observers []Observer
	// Now, unless nil, replaces the system's clock for schedules and `regular`.
	Now func() time.Time
}

// Observer is told of every decision, from many goroutines, before the caller is. It must be
// quick, and clone whatever it keeps.
type Observer interface {
	// Observe gets the time that the whole batch took, apart from any wait for a turn.
	Observe(ctx context.Context, d *Decision, took time.Duration)
}

// Decider decides requests. It is safe for concurrent use.
type Decider struct {
	store       backends.Store
	options     Options
	policy      atomic.Pointer[descriptors.Policy]
	adjustments atomic.Pointer[adjustments.Set]
	live        *adaptive.Live

	_        cpu.CacheLinePad // every call writes inFlight, and only reads the rest
	inFlight atomic.Int64
}

// New returns a Decider that has no policy yet.
func New(store backends.Store, options Options) *Decider {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Decider{store: store, options: options, live: adaptive.NewLive(options.Now)}
}

// InMemory returns a Decider for policy that has counted nothing and reads the time from now.
func InMemory(policy *descriptors.Policy, now func() time.Time) *Decider {
	d := New(memory.New(memory.DefaultMaxCounters, now), Options{Now: now})
	d.SetPolicy(policy)
	return d
}

// SetPolicy applies policy to the calls that start from now on. Counters are kept.
func (d *Decider) SetPolicy(policy *descriptors.Policy) { d.policy.Store(policy) }

// Policy returns the policy in force, or nil.
func (d *Decider) Policy() *descriptors.Policy { return d.policy.Load() }

// SetAdjustments applies operators' bans and overrides, which may be nil, from now on.
func (d *Decider) SetAdjustments(set *adjustments.Set) { d.adjustments.Store(set) }

// Live returns what adaptive rules read, for whoever sets the factors of signals.
func (d *Decider) Live() *adaptive.Live { return d.live }

// Env returns what matching depends on, as it is now.
func (d *Decider) Env() descriptors.Env {
	return descriptors.Env{
		Now:         d.live.Now(),
		Factors:     d.live.Factors(),
		Rhythms:     d.live.Rhythms,
		Adjustments: d.adjustments.Load(),
	}
}

// Decide answers the Request of every decision in the batch, before ctx's deadline.
func (d *Decider) Decide(ctx context.Context, b *Batch) {
	inFlight := d.inFlight.Add(1)
	defer d.inFlight.Add(-1)
	overloaded := d.options.MaxInFlight > 0 && inFlight > int64(d.options.MaxInFlight)
	storeCtx := ctx
	if overloaded {
		storeCtx = expired(ctx)
	}
	turn := turnLimit{ctx: ctx, waits: b.WaitForTurn, overloaded: overloaded}

	b.env = d.Env()
	b.match(d.policy.Load())
	b.charge(turn, d.options.OnFailure)
	if len(b.requests) > 0 {
		d.store.Apply(storeCtx, b.requests)
	}
	var wait time.Duration
	for i := range b.Decisions {
		b.Decisions[i].noteFailures(overloaded)
		b.Decisions[i].admit(d.options.Shadow)
		wait = max(wait, b.Decisions[i].Wait)
	}

	d.observe(ctx, b)
	if !turn.await(wait) {
		d.giveBackTurns(context.WithoutCancel(ctx), b)
	}
}

// DecideOne is Decide for a caller that has one request and no need to save allocations.
func (d *Decider) DecideOne(ctx context.Context, request *descriptors.Request) *Decision {
	b := Batch{Decisions: []Decision{{Request: *request}}}
	d.Decide(ctx, &b)
	return &b.Decisions[0]
}

func (d *Decider) observe(ctx context.Context, b *Batch) {
	if len(d.options.Observers) == 0 {
		return
	}
	took := time.Since(b.env.Now)
	for _, observer := range d.options.Observers {
		for i := range b.Decisions {
			observer.Observe(ctx, &b.Decisions[i], took)
		}
	}
}

// expired returns ctx with a deadline that has passed, so that a store answers without waiting.
func expired(ctx context.Context) context.Context {
	ctx, cancel := context.WithDeadline(ctx, time.Unix(0, 0))
	cancel() // the deadline has ended it already
	return ctx
}
