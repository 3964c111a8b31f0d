// Package backends defines the [Store], where counters live. Its packages memory and redis are
// the two kinds of store, and one suite tests both.
package backends

import (
	"context"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/keys"
)

// MaxCharges bounds a Request, and with it the time for which one caller can occupy a store.
const MaxCharges = 4000

// Store applies charges to counters, by its own clock.
type Store interface {
	// Apply carries out independent requests and sets the Outcome of every charge. It is safe
	// for concurrent use, returns before ctx's deadline, and keeps no reference to requests.
	//
	// A request's deferred charges are kept only if it is admitted, and no charge is ever
	// applied twice. Charges whose keys share a tag are applied in one atomic step. Others may be
	// taken and then undone, which a concurrent request can see, but which never admits too much.
	Apply(ctx context.Context, requests []Request)
}

// Request is charges that are admitted or refused together. Those on one counter apply in order.
type Request []Charge

// Charge is an op on the counter that Key names.
type Charge struct {
	Key keys.Key
	// StartFrom, unless zero, names a counter with the same tag, algorithm and period. If the one
	// under Key is not in the store, it starts with that counter's usage.
	StartFrom keys.Key
	algorithms.Charge
	// Tolerance lets a replica admit the charge without asking Redis.
	Tolerance algorithms.Tolerance
	// Fallback says what decides the charge if the store does not. Apply changes it to the one
	// that did, if another was called for.
	Fallback Fallback
	Hints
	Outcome
}

// Fallback is what decides a charge that Redis has not answered. Whichever it is, a cost that is
// admitted or billed reaches Redis later.
type Fallback uint8

const (
	// Fail leaves the request without an answer.
	Fail Fallback = iota
	// UseCopy goes by the replica's copy of the counter.
	UseCopy
	// Admit says that the charge fits.
	Admit
	// Refuse says that it does not.
	Refuse
)

// Outcome is what became of a charge.
type Outcome struct {
	// Reading is valid unless Source is Unread.
	algorithms.Reading
	Source Source
	// Err is why Redis gave no answer. The Fallback has then set the verdict.
	Err error
	// MayHaveRun is set beside an Err unless the charge surely changed nothing.
	MayHaveRun bool
	// Late is set beside an Err if the charge was still under way.
	Late Late
}

// Source is where a reading came from.
type Source uint8

const (
	// Unread means that there is no reading. Without an error, the charge was skipped because
	// its request was already known to be refused.
	Unread Source = iota
	// Stored means that the store answered.
	Stored
	// Copied means that the replica's copy of the counter answered.
	Copied
	// Guessed is Copied, with a guess at what other replicas have admitted without Redis.
	Guessed
)

// Admission returns what the verdicts so far make of r. A charge with none counts as fitting.
func (r Request) Admission() algorithms.Admission {
	var admission algorithms.Admission
	for i := range r {
		admission.Add(&r[i].Charge, r[i].Verdict)
	}
	return admission
}

// Refused reports whether the verdicts so far refuse r.
func (r Request) Refused() bool { return !r.Admission().Admits() }

// UndoRequest returns the request that gives back ch, which has been kept.
func (ch *Charge) UndoRequest() Request { return Request{{Key: ch.Key, Charge: ch.Undo(&ch.Reading)}} }
