package decision

import (
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/reason"
)

// Decision is a request and, once decided, its answer.
type Decision struct {
	Request descriptors.Request
	// Method is the RPC that asked, such as "ShouldRateLimit". Only observers read it.
	Method string
	Result

	// action is the one that decides the request, if any does.
	action descriptors.Action
	// charges has one for each status whose rule has counters, in their order.
	charges backends.Request
}

// Result is the answer to a request.
type Result struct {
	// Err is set if there is no answer: the store failed under `on_failure: error`, the caller
	// has gone or has named an unknown meter, or no limits are loaded. The rest is then
	// meaningless, apart from UnknownMeter and Failure.
	Err error

	// Allowed is what the caller is told: that the request is admitted, or that Options.Shadow is set.
	Allowed bool
	// Reason is why the request is refused or, under Options.Shadow, would have been.
	Reason reason.Reason
	// RefusedBy is the status that Reason is about: of several, the one with the longest wait.
	RefusedBy *Status
	// TooLarge says which bound the request is past, if that is the Reason.
	TooLarge string
	// BatchFull reports that the bound is the batch's, so that the request may fit another.
	BatchFull bool
	// Wait is the time until an allowed request's turn.
	Wait time.Duration
	// Degraded reports that the store did not answer for some limit.
	Degraded      bool
	UnknownDomain bool
	// UnknownMeter is a meter that the request names and no rule has, or "".
	UnknownMeter string

	// Failure is why the store did not answer, whether that degraded the answer or left none. It
	// is nil if the store was only spared the work, because the caller had gone.
	Failure error

	// Statuses has one item for each rule that applies, in the order of [descriptors.Matched].
	Statuses []Status
}

// Status is what became of one rule.
type Status struct {
	descriptors.Match
	// Reason is why the rule refuses the request, or would if it were enforced alone.
	Reason reason.Reason
	// Counted reports that Answer is known. It is not for a rule without counters, for one
	// skipped because another had already refused, or under `on_failure: allow` or `deny`.
	Counted bool
	algorithms.Answer
	// BanLeft is the time until the limit's own ban ends, if it has banned the caller.
	BanLeft time.Duration

	// charge is nil if the rule has no counters.
	charge *backends.Charge
}

// Refuses reports whether the rule is enforced and has no room for the request.
func (s *Status) Refuses() bool { return s.Reason != reason.None && !s.Rule.Shadow }

// Tighter reports whether s says more than other about what a caller may still do: it has
// less remaining, or as much and a later reset.
func (s *Status) Tighter(other *Status) bool {
	if s.Remaining != other.Remaining {
		return s.Remaining < other.Remaining
	}
	return s.ResetAfter > other.ResetAfter
}

// Shown returns the status that an end user is told of: the one that refused, else the
// tightest, else nil.
func (r *Result) Shown() *Status {
	if r.RefusedBy != nil {
		return r.RefusedBy
	}
	var tightest *Status
	for i := range r.Statuses {
		s := &r.Statuses[i]
		if !s.Counted || s.Rule.Shadow {
			continue
		}
		if tightest == nil || s.Tighter(tightest) {
			tightest = s
		}
	}
	return tightest
}
