package decision

import (
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/reason"
)

// banSlack is how long after its end an operator's ban is sure to be gone from every replica.
const banSlack = time.Second

// maxGuessedWait is the longest wait after a refusal by a guess. Redis may be back by then, and have
// room, so nobody should be sent away for the rest of the month.
const maxGuessedWait = time.Minute

// admit completes the statuses, and gives the answer. An action decides if there is one.
// Otherwise the charges do, by the same [algorithms.Admission] that the store has gone by.
func (dec *Decision) admit(shadow bool) {
	for i := range dec.Statuses {
		dec.Statuses[i].complete()
	}
	if dec.Err != nil {
		return
	}

	admission := dec.charges.Admission()
	switch {
	case dec.TooLarge != "":
		dec.Reason = reason.TooLarge
	case dec.action == descriptors.Allow: // any charges are bills
	case dec.action == descriptors.Deny || !admission.Admits():
		dec.RefusedBy = longestRefusal(dec.Statuses, admission)
		dec.Reason = dec.RefusedBy.Reason
	}

	admitted := dec.Reason == reason.None
	dec.Allowed = admitted || shadow
	if admitted && !shadow {
		dec.Wait = longestWait(dec.Statuses)
	}
}

// complete fills in what the status's charge or action has come to.
func (s *Status) complete() {
	switch {
	case s.charge != nil:
		s.read(s.charge)
	case s.Adjustment != nil:
		s.Reason = reason.Banned
		s.RetryAfter = s.Adjustment.TimeLeft() + banSlack
	case s.Rule.Action == descriptors.Deny:
		s.Reason = reason.Denied
		s.Never = true
	}
}

func (s *Status) read(ch *backends.Charge) {
	s.Counted = ch.Source != backends.Unread
	if s.Counted {
		s.Answer = ch.Answer(&ch.Reading)
		s.Remaining = max(s.Remaining-s.Headroom(), 0)
	}
	if ch.Source == backends.Guessed && ch.Verdict != algorithms.Banned {
		s.RetryAfter = min(s.RetryAfter, maxGuessedWait)
	}
	switch {
	case ch.Verdict == algorithms.Fits:
	case !s.Counted:
		s.Reason = reason.Failure
	case ch.Verdict == algorithms.Banned:
		s.Reason = reason.Banned
		s.BanLeft = (ch.BanEnd - ch.Now).Duration()
	default:
		s.Reason = reason.OverLimit
	}
}

// longestRefusal returns the status that keeps a refused request waiting longest. Quota rules
// refuse together, so the one that has room first speaks for them.
func longestRefusal(statuses []Status, admission algorithms.Admission) *Status {
	var longest, soonestQuota *Status
	for i := range statuses {
		s := &statuses[i]
		switch {
		case !s.Refuses():
		case s.Rule.Quota:
			if soonestQuota == nil || soonestQuota.waitsLonger(s) {
				soonestQuota = s
			}
		case longest == nil || s.waitsLonger(longest):
			longest = s
		}
	}
	if admission.QuotaRefuses() && (longest == nil || soonestQuota.waitsLonger(longest)) {
		return soonestQuota
	}
	return longest
}

func (s *Status) waitsLonger(other *Status) bool {
	return !other.Never && (s.Never || s.RetryAfter > other.RetryAfter)
}

// longestWait returns the time until an admitted request has its turn in every leaky bucket.
func longestWait(statuses []Status) time.Duration {
	var wait time.Duration
	for i := range statuses {
		if !statuses[i].Rule.Shadow {
			wait = max(wait, statuses[i].Wait)
		}
	}
	return wait
}
