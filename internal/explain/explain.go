// Package explain says which rules apply to a request, and why each other one does not.
package explain

import (
	"fmt"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/spelling"
)

// Explanation says which rules apply to a request, and why each other one does not.
type Explanation struct {
	// Tree has a finding for each descriptor, if the domain has a tree.
	Tree []Finding `json:"tree,omitempty"`
	// Limits has the findings on `limits:`, with the alternatives of a name together.
	Limits []Finding `json:"limits,omitempty"`
	// Cost is what the request counts as in `limits:`.
	Cost int64 `json:"cost"`
	// Action names the `action` that decides the request, if one does.
	Action string `json:"action,omitempty"`
	// Unused lists the attributes that no rule mentions.
	Unused []string `json:"unused,omitempty"`
	Route  Route    `json:"route"`
}

// Finding is the outcome for one rule or, in the tree, for one descriptor.
type Finding struct {
	// Name, File, Line and Effect describe the rule. If a descriptor reaches none, they describe
	// the node at which it stopped.
	Name   string `json:"name"`
	File   string `json:"file"`
	Line   int    `json:"line"`
	Effect string `json:"effect,omitempty"`

	Applies bool `json:"applies"`
	// Counter lists the "key=value" that choose the counter of a rule that applies.
	Counter []string `json:"counter,omitempty"`
	// Adapted says what signals and shares make of a rule that applies.
	Adapted []string `json:"adapted,omitempty"`
	// Reason says why the rule does not apply.
	Reason string `json:"reason,omitempty"`
	// Omitted counts further alternatives of this name that do not apply and are not listed.
	Omitted int `json:"omitted,omitempty"`
}

// explainer is one request, and what matching made of it.
type explainer struct {
	domain  *descriptors.Domain
	request *descriptors.Request
	env     *descriptors.Env
	matches []descriptors.Match
	// action is the rule that decides the whole request, or nil.
	action *descriptors.Rule
}

// Check explains what the limit files would do with a take that has the domain, attributes and
// descriptors of check. Operators' adjustments are left out. It fails if the domain is unknown.
func Check(policy *descriptors.Policy, check descriptors.Check, env descriptors.Env) (*Explanation, error) {
	if err := KnownDomain(policy, check.Domain); err != nil {
		return nil, err
	}
	check.Mode = descriptors.Peek
	env.Adjustments = nil
	x := &explainer{domain: policy.Domain(check.Domain), request: check.Request(), env: &env}
	matched := policy.Match(x.request, x.env, new(descriptors.Scratch))
	x.matches = matched.Matches
	x.action = matched.Action()

	e := &Explanation{Cost: 1, Route: routeOf(x.matches)}
	if x.action != nil {
		e.Action = fmt.Sprintf("%s (%s)", x.action.Name, x.action.Effect())
	}
	for i, d := range check.Descriptors {
		if len(x.domain.Tree) > 0 || d.InlineLimit.Period() > 0 {
			e.Tree = append(e.Tree, x.descriptor(i))
		}
	}
	if len(x.domain.Limits) == 0 {
		return e, nil
	}
	view := x.domain.View(check.Attributes)
	e.Limits = x.limits(view)
	e.Cost = x.domain.CostOf(view)
	for _, a := range check.Attributes {
		if !x.domain.Mentions(a.Key) {
			e.Unused = append(e.Unused, a.Key)
		}
	}
	return e, nil
}

// KnownDomain fails, and names the domains that there are, unless domain is one of them.
func KnownDomain(policy *descriptors.Policy, domain string) error {
	if policy.Domain(domain) != nil {
		return nil
	}
	var names []string
	for _, known := range policy.Domains() {
		names = append(names, known.Name)
	}
	return fmt.Errorf("no limit file has the domain %q; want %s%s", domain, oneOf(names), spelling.Hint(domain, names))
}

func findingOn(r *descriptors.Rule) Finding {
	return Finding{Name: r.Name, File: r.Position.File, Line: r.Position.Line, Effect: r.Effect()}
}

// applying returns the finding on a rule that applies.
func (x *explainer) applying(m *descriptors.Match) Finding {
	f := findingOn(m.Rule)
	f.Applies = true
	for _, e := range m.Caller(x.request) {
		f.Counter = append(f.Counter, e.Key+"="+e.Value)
	}
	return f
}

// overruled says which action keeps every other rule from applying.
func (x *explainer) overruled() string {
	return fmt.Sprintf("%q on line %d decides the whole request (%s)", x.action.Name, x.action.Position.Line, x.action.Effect())
}
