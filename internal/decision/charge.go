package decision

import (
	"cmp"
	"slices"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/keys"
)

// charge makes the store's request for each decision that touches a counter.
func (b *Batch) charge(turn turnLimit, onFailure descriptors.OnFailure) {
	b.requests = b.requests[:0]
	for i := range b.Decisions {
		dec := &b.Decisions[i]
		dec.charge(turn, onFailure)
		if len(dec.charges) > 0 {
			b.deferred.addToNeeds(dec.charges)
			b.requests = append(b.requests, dec.charges)
		}
	}
}

func (dec *Decision) charge(turn turnLimit, onFailure descriptors.OnFailure) {
	dec.charges = slices.Grow(dec.charges[:0], len(dec.Statuses)) // it must not move, since statuses point into it
	for i := range dec.Statuses {
		s := &dec.Statuses[i]
		if !s.Rule.Counts() {
			continue
		}
		dec.charges = append(dec.charges, backends.Charge{Key: s.Key, StartFrom: s.StartFrom})
		s.charge = &dec.charges[len(dec.charges)-1]
		s.charge.Tolerance = s.Rule.Tolerance
		s.charge.Fallback = fallbackFor(s.Rule, dec.action, onFailure)

		ch := &s.charge.Charge
		ch.Limit = s.Limit
		ch.Op = opFor(&s.Match)
		ch.Advisory = s.Rule.Shadow
		ch.Quota = s.Rule.Quota
		ch.Cost = s.Cost
		if ch.Op.Traits().ReadOnly {
			ch.Cost = 0
		}
		ch.Need = needOf(&s.Match, ch.Op)
		if ch.TakesTurn() {
			ch.MaxWait = cmp.Or(dec.Request.MaxWait, turn.maxWait())
		}
	}
}

// needOf returns the room that the charge for m must find. A peek of nothing, and a take of
// nothing on a meter, ask whether there is any room at all.
func needOf(m *descriptors.Match, op algorithms.Op) int64 {
	need := m.Cost
	checksBalance := m.Rule.Meter != "" && !m.Mode.IsBill()
	if checksBalance || op.Traits().ReadOnly {
		need = max(need, 1)
	}
	return min(need+m.Headroom(), algorithms.MaxCost)
}

// opFor is the one place where a caller's mode becomes the store's op.
func opFor(m *descriptors.Match) algorithms.Op {
	switch m.Mode {
	case descriptors.Take:
		return m.Rule.TakeOp
	case descriptors.Record:
		return algorithms.Record
	case descriptors.Refund:
		return algorithms.Refund
	case descriptors.Peek:
		// envoyproxy/ratelimit reads a counter by adding nothing to it, which passes at the very limit.
		recordsTakes := !m.Rule.TakeOp.Traits().Deferred
		if recordsTakes && m.Cost == 0 {
			return algorithms.Record
		}
		return algorithms.Peek
	}
	panic("unknown mode")
}

// deferredCosts handles a request that charges one counter more than once, as two equal
// descriptors do. A deferred cost is not on the counter yet when the next charge is judged, so
// that charge needs room for it too.
type deferredCosts struct{ byKey map[keys.Key]int64 }

// fewCharges is the most charges that are quicker to compare with each other than to hash.
const fewCharges = 8

func (d *deferredCosts) addToNeeds(charges backends.Request) {
	if len(charges) <= fewCharges && !repeatsKey(charges) {
		return
	}
	if d.byKey == nil {
		d.byKey = map[keys.Key]int64{}
	}
	clear(d.byKey)
	for i := range charges {
		ch := &charges[i]
		earlier := d.byKey[ch.Key]
		ch.Need = min(ch.Need+earlier, algorithms.MaxCost)
		if ch.Op.Traits().Deferred {
			d.byKey[ch.Key] = min(earlier+ch.Cost, algorithms.MaxCost)
		}
	}
}

func repeatsKey(charges backends.Request) bool {
	for i := range charges {
		for j := range i {
			if charges[i].Key == charges[j].Key {
				return true
			}
		}
	}
	return false
}
