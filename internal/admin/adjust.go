package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/adjustments"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/reason"
	"github.com/rlsd/rlsd/internal/spelling"
)

// Ban asks for every request with the subject's attributes to be refused.
type Ban struct {
	Subject
	// For is a duration as limit files spell it.
	For string `json:"for"`
}

// Override asks for other numbers on one limit, for the requests with the subject's attributes.
type Override struct {
	Subject
	Limit string `json:"limit"`
	Count *int64 `json:"count,omitempty"`
	Burst *int64 `json:"burst,omitempty"`
	// For is a duration as limit files spell it. Without one the override stays until removed.
	For string `json:"for,omitempty"`
}

func (a *API) bans(context.Context, struct{}) (Adjustments, error) {
	return adjustments.Bans(a.Board), nil
}

func (a *API) overrides(context.Context, struct{}) (Adjustments, error) {
	return adjustments.Overrides(a.Board), nil
}

func (a *API) ban(ctx context.Context, b Ban) (*Usage, error) {
	if b.For == "" {
		return nil, Invalid("a ban needs its length in for, such as 1h")
	}
	if _, err := a.policyFor(b.Subject); err != nil {
		return nil, err
	}
	kept, _, err := a.put(ctx, b.ban(), b.For)
	if err != nil {
		return nil, err
	}
	a.logChange(ctx, "ban set", b.Subject, zap.String("for", b.For))
	changed := []string{"banned for " + b.For}
	for _, longer := range kept {
		changed = append(changed, "kept the longer ban "+until(longer)+"; to shorten it, unban first")
	}
	return a.usageAfter(ctx, b.Subject, changed)
}

// unban lifts the operator's bans that have exactly these attributes, and the limits' own bans on
// the subject's own counters. Given a limit, it lifts only that limit's ban.
func (a *API) unban(ctx context.Context, t Target) (*Usage, error) {
	var changed []string
	if t.Limit == "" {
		removed, err := adjustments.RemoveBans(ctx, a.Board, t.ban())
		if err != nil {
			return nil, err
		}
		if removed != nil {
			changed = append(changed, "lifted the operator's ban "+until(removed))
			a.logChange(ctx, "ban lifted", t.Subject, zap.Time("expires", removed.Expires))
			if _, err := a.policyFor(t.Subject); err != nil { // its domain has gone from the files
				return &Usage{Changed: changed}, nil
			}
		}
	}

	banned, notes, err := a.choose(ctx, t, func(s *decision.Status) bool { return s.Reason == reason.Banned })
	if err != nil {
		return nil, err
	}
	if err := a.Decider.ClearBans(ctx, banned); err != nil {
		return nil, err
	}
	var names []string
	var left []time.Duration
	for i := range banned {
		s := &banned[i]
		names = append(names, s.Rule.Name)
		left = append(left, s.BanLeft.Round(time.Second))
		changed = append(changed, fmt.Sprintf("lifted the ban by %s, which had %v left", t.label(s), left[i]))
	}
	if len(names) > 0 {
		a.logChange(ctx, "ban lifted", t.Subject, zap.Strings("limits", names), zap.Durations("left", left))
	}

	switch {
	case len(changed) > 0:
		return a.usageAfter(ctx, t.Subject, changed, notes...)
	case t.Limit != "":
		return nil, notFound("no limit called %q has banned these attributes", t.Limit)
	default:
		return nil, notFound("no limit has banned just these attributes, and no operator's ban has exactly these%s", lines(notes))
	}
}

func (a *API) override(ctx context.Context, o Override) (*Usage, error) {
	policy, err := a.policyFor(o.Subject)
	if err != nil {
		return nil, err
	}
	if err := o.validate(policy); err != nil {
		return nil, err
	}
	adjustment := o.overrideOf(o.Limit)
	adjustment.Count = *o.Count
	if o.Burst != nil {
		adjustment.Burst = *o.Burst
	}
	kept, replaced, err := a.put(ctx, adjustment, o.For)
	if err != nil {
		return nil, err
	}
	a.logChange(ctx, "override set", o.Subject,
		zap.String("limit", o.Limit), zap.Int64p("count", o.Count), zap.Int64p("burst", o.Burst), zap.String("for", o.For),
		zap.Strings("replaced", describeEach("%s", replaced)))
	changed := slices.Concat(
		[]string{"overrode " + o.Limit},
		describeEach("replaced the override with %s", replaced),
		describeEach("kept the override with %s, which applies again afterwards", kept),
	)
	return a.usageAfter(ctx, o.Subject, changed)
}

// validate checks that some rule of the policy can take the numbers of o, and that each of its
// attributes is known to some rule.
func (o *Override) validate(policy *descriptors.Policy) error {
	var names []string
	var most int64
	var hasBurst bool
	for _, r := range policy.Rules() {
		if r.Domain != o.Domain || !r.Counts() {
			continue
		}
		names = append(names, r.Name)
		if r.Name != o.Limit {
			continue
		}
		algorithm := r.Limit.Algorithm
		most = max(most, algorithm.MaxCount())
		if algorithm.IsBucket() && !algorithm.Queues() {
			hasBurst = true
		}
	}
	switch {
	case most == 0:
		return Invalid("the domain %q has no limit called %q that counts%s", o.Domain, o.Limit, spelling.Hint(o.Limit, slices.Compact(names)))
	case o.Count == nil || *o.Count < 0 || *o.Count > most:
		return Invalid("an override of %s needs a count from 0 to %d", o.Limit, most)
	case o.Burst != nil && !hasBurst:
		return Invalid("burst is for a token_bucket, which %s is not", o.Limit)
	case o.Burst != nil && (*o.Burst < 1 || *o.Burst > most):
		return Invalid("burst is %d, want 1 to %d", *o.Burst, most)
	}
	domain := policy.Domain(o.Domain)
	for _, e := range entriesOf(o.Attributes) {
		if !domain.Mentions(e.Key) {
			return Invalid("no rule of the domain %q has the attribute %q%s", o.Domain, e.Key, spelling.Hint(e.Key, domain.Keys()))
		}
	}
	return nil
}

// removeOverride removes the override in force, so that any that it suspended applies again.
func (a *API) removeOverride(ctx context.Context, r Target) (*Usage, error) {
	if r.Limit == "" {
		return nil, Invalid("name the limit whose override is to be removed")
	}
	removed, kept, err := adjustments.RemoveOverride(ctx, a.Board, r.overrideOf(r.Limit))
	if err != nil {
		return nil, err
	}
	if removed == nil {
		return nil, notFound("no override of %q has exactly these attributes", r.Limit)
	}
	a.logChange(ctx, "override removed", r.Subject, zap.String("limit", r.Limit), zap.String("removed", describe(removed)))
	changed := []string{"removed the override of " + r.Limit + " with " + describe(removed)}
	changed = append(changed, describeEach("kept the override with %s; remove again to end that too", kept)...)
	if _, err := a.policyFor(r.Subject); err != nil { // its domain has gone from the files
		return &Usage{Changed: changed}, nil
	}
	return a.usageAfter(ctx, r.Subject, changed)
}

// put checks an adjustment and shares it, as [adjustments.Put] does. It lasts for length or, if
// that is empty, until removed.
func (a *API) put(ctx context.Context, adjustment *adjustments.Adjustment, length string) (kept, replaced []*adjustments.Adjustment, err error) {
	if len(adjustment.Attributes) == 0 {
		return nil, nil, Invalid("give at least one attribute, to say whom this is for")
	}
	for key, value := range adjustment.Attributes {
		matchesAnything := value != "" && strings.Trim(value, "*") == ""
		if key == "" || matchesAnything {
			return nil, nil, Invalid("%s=%s does not say whom this is for", key, value)
		}
	}
	if length != "" {
		micros, ok := limitfile.ParseDuration(length)
		if !ok {
			return nil, nil, Invalid("for is %q, want a duration up to 10y, such as 15m, 1h or 7d", length)
		}
		adjustment.Expires = a.Board.Now().Add(micros.Duration()).UTC().Truncate(time.Millisecond)
	}
	kept, replaced, err = adjustments.Put(ctx, a.Board, adjustment)
	if errors.Is(err, board.ErrFull) || errors.Is(err, board.ErrTooLarge) || errors.Is(err, board.ErrLaterFormat) {
		return nil, nil, Invalid("%v", err)
	}
	return kept, replaced, err
}
