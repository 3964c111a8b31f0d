package redis

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
)

// maxPooledCharges keeps a rare large round from pinning its memory.
const maxPooledCharges = 1024

// round is the charges that a caller sends together and then waits for. It has its own copy of
// each, because nodes go on working with them after a caller has given up.
type round struct {
	store    *Store
	canceled <-chan struct{} // closed when the caller no longer wants an answer

	// These have one item for each charge. A charge belongs to its node until it is finished.
	originals []*backends.Charge
	charges   []backends.Charge
	finished  []atomic.Bool

	groups []group

	unfinished atomic.Int32 // charges
	timedOut   atomic.Bool
	// wake hears from the last group to finish, and from the timer. That is cheaper than a select.
	wake  chan struct{}
	timer *time.Timer

	// followers has whoever waits for the outcome of a late charge, by the charge's index.
	followers   map[int]func(backends.Outcome)
	followersMu sync.Mutex
}

func newRound(s *Store) *round {
	r := &round{store: s, wake: make(chan struct{}, 2)}
	r.timer = time.AfterFunc(time.Hour, func() { r.wake <- struct{}{} })
	r.timer.Stop()
	return r
}

func (s *Store) startRound(ctx context.Context) *round {
	r, _ := s.rounds.Get().(*round)
	r.canceled = ctx.Done()
	return r
}

// add puts in the wanted charges of a request: as one group or, in a cluster, one for each tag.
func (r *round) add(request backends.Request, wanted func(*backends.Charge) bool) {
	start := len(r.originals)
	for i := range request {
		if wanted(&request[i]) {
			r.originals = append(r.originals, &request[i])
		}
	}
	added := r.originals[start:]

	isCluster := r.store.isCluster()
	if isCluster {
		slices.SortStableFunc(added, byKey) // a key starts with its tag, so this also sorts by tag
	}
	// No script can know that all of a request's quotas are over if it sees only some, so none may
	// refuse for that. If they are all over, what was kept is undone afterwards.
	quotasAreAdvisory := isCluster && quotasSpanTags(request)

	for i, original := range added {
		ch := *original
		if ch.Quota && quotasAreAdvisory {
			ch.Advisory = true
		}
		r.charges = append(r.charges, ch)
		r.finished = append(r.finished, atomic.Bool{})

		startsGroup := i == 0 || (isCluster && ch.Key.Tag() != added[i-1].Key.Tag())
		if startsGroup {
			r.groups = append(r.groups, group{round: r})
		}
		r.groups[len(r.groups)-1].Size++
	}
}

func byKey(a, b *backends.Charge) int { return bytes.Compare(a.Key[:], b.Key[:]) }

func quotasSpanTags(request backends.Request) bool {
	var previous *backends.Charge
	for i := range request {
		ch := &request[i]
		if !ch.Quota {
			continue
		}
		if previous != nil && ch.Key.Tag() != previous.Key.Tag() {
			return true
		}
		previous = ch
	}
	return false
}

// run sends the groups, waits for them until the deadline at most, and gives the original charges
// their outcomes. The round must not be used afterwards.
func (r *round) run(deadline time.Time) {
	timeout := time.Until(deadline)
	r.send(timeout > 0)
	inTime := len(r.charges) == 0 || r.wait(timeout)

	for i, original := range r.originals {
		if r.finished[i].Load() {
			original.Outcome = r.charges[i].Outcome
		} else {
			original.Outcome = backends.Outcome{Err: ErrTimeout, MayHaveRun: true, Late: lateCharge{round: r, index: i}}
		}
	}
	if inTime && len(r.charges) <= maxPooledCharges {
		r.recycle()
	}
}

// send gives each group its charges, and queues it on its node.
func (r *round) send(callerCanWait bool) {
	r.unfinished.Store(int32(len(r.charges)))
	start := 0
	for i := range r.groups {
		g := &r.groups[i]
		g.start = start
		g.charges = r.charges[start : start+g.Size]
		g.Slot = r.store.slotOf(r.charges[start].Key)
		g.Lane = g.chooseLane()
		start += g.Size

		if callerCanWait {
			r.store.router.Send(g)
		} else {
			g.Finish(routing.Result{Fate: routing.NeverRan, Err: ErrTimeout})
		}
	}
}

// finish takes back some charges, which have their final outcomes.
func (r *round) finish(start, count int) {
	for i := start; i < start+count; i++ {
		r.finished[i].Store(true)
		if r.timedOut.Load() {
			r.tellFollower(i)
		}
	}
	if r.unfinished.Add(-int32(count)) == 0 {
		r.wake <- struct{}{}
	}
}

// wait reports whether every charge was finished in time.
func (r *round) wait(timeout time.Duration) (inTime bool) {
	r.timer.Reset(timeout)
	<-r.wake
	if r.timer.Stop() {
		return true
	}
	r.timedOut.Store(true)
	return false
}

// callerGone returns why nobody will read the round's outcomes, or nil.
func (r *round) callerGone() error {
	if r.timedOut.Load() {
		return ErrTimeout
	}
	select {
	case <-r.canceled:
		return context.Canceled
	default:
		return nil
	}
}

func (r *round) recycle() {
	clear(r.originals)
	r.canceled = nil
	r.originals = r.originals[:0]
	r.charges = r.charges[:0]
	r.finished = r.finished[:0]
	r.groups = r.groups[:0]
	r.store.rounds.Put(r)
}
