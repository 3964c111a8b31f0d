package descriptors

import (
	"github.com/rlsd/rlsd/internal/adaptive"
	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/descriptors/filter"
)

// The names of the rules that no file has.
const (
	// BanName stands for an operator's ban.
	BanName = "operator_ban"
	// InlineLimitName stands for the limit that a descriptor brings with it.
	InlineLimitName = "override"
)

// Rule is one item of `limits:`, or one `rate_limit` of the tree. It never changes once loaded.
type Rule struct {
	Domain string
	// Name is what answers, logs and metrics call the rule. It is valid UTF-8, never empty and
	// never made from a request. A tree rule without a name has its path, such as
	// "tenant.path=/login".
	Name string
	// ReportedName is the name in Envoy's current_limit: empty unless the file gave one.
	ReportedName string
	Position     Position

	Limit algorithms.Limit
	// Rate is Limit in Envoy's terms. It is unset if the rule is unlimited or an action.
	Rate      Rate
	Unlimited bool
	Action    Action
	OnFailure OnFailure
	Tolerance algorithms.Tolerance
	// TakeOp is what a take does to the rule's counter: algorithms.Take, unless the rule counts
	// some of the requests that it refuses, as envoyproxy/ratelimit does.
	TakeOp algorithms.Op
	// Shadow keeps the rule from refusing anything.
	Shadow bool
	// Quota lets the rule refuse only if all the request's quota rules do.
	Quota bool
	// Unreported keeps the rule out of replies to Envoy, which can make headers of them.
	Unreported bool

	// The fields from Filter to Shares belong to `limits:`.
	filter.Filter
	Per []Per
	// Meter is what the rule counts. Empty means requests.
	Meter string
	// Schedule, unless nil, is when the rule applies.
	Schedule *adaptive.Schedule
	// Regular keeps the rule for callers whose requests are evenly spaced.
	Regular bool
	// Scale lists the signals whose factors multiply the Limit.
	Scale  []*adaptive.Signal
	Shares []*Share

	// The fields from Tree to Metadata belong to `descriptors:`.
	Tree bool
	// Node is nil for the rule of inline limits.
	Node     *Node
	Replaces []string
	// Metadata is in types that structpb accepts. It is read-only.
	Metadata map[string]any

	// rank orders the names of a domain's `limits:` by their first appearance.
	rank int
	// order is the place of the rule in its limitSet.
	order int32
}

// Counts reports whether the rule has counters, being neither unlimited nor an action.
func (r *Rule) Counts() bool { return !r.Unlimited && r.Action == NoAction }

// IsInline reports whether r stands for the limits that descriptors bring with them.
func (r *Rule) IsInline() bool { return r.Tree && r.Node == nil }

// PerCaller reports whether the rule has a counter for each caller, and not one for all.
func (r *Rule) PerCaller() bool { return r.Counts() && (r.Tree || len(r.Per) > 0) }

// Suits reports whether a view has the attributes that r asks for. Its schedule, `regular` or an
// earlier alternative may still keep r from applying.
func (r *Rule) Suits(v filter.View) bool { return r.FirstAbsent(v) == nil && r.Matches(v) }

// FirstAbsent returns the first of r's `per` attributes that v lacks, or nil.
func (r *Rule) FirstAbsent(v filter.View) *Per {
	for i := range r.Per {
		if !v[r.Per[i].id].Present() {
			return &r.Per[i]
		}
	}
	return nil
}

// Precludes reports whether r, where it applies, takes the place of a later rule. A shadow
// precludes only other shadows, so that the search goes on to the rule that is enforced.
func (r *Rule) Precludes(later *Rule) bool {
	return r.rank == later.rank && (!r.Shadow || later.Shadow)
}

// Action decides a request without counting it.
type Action uint8

// The actions.
const (
	NoAction Action = iota
	Allow
	Deny
)

// OnFailure is what decides a charge that the store did not answer.
type OnFailure string

// The choices. A rule that makes none has the empty string, and the server's applies.
const (
	FailLocal OnFailure = "local"
	FailAllow OnFailure = "allow"
	FailDeny  OnFailure = "deny"
	FailError OnFailure = "error"
)
