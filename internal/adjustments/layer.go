package adjustments

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rlsd/rlsd/internal/descriptors/filter"
)

// layer is one index of a [Set]. It never changes.
type layer struct {
	// byTarget has the adjustment in force for each target, or nil for one that has been removed.
	byTarget map[string]*Adjustment
	byDomain map[string]*domainIndex
}

type domainIndex struct {
	keys            filter.Keys
	bans, overrides ranking
}

// ranking is adjustments in the order in which they take precedence.
type ranking struct {
	adjustments []ranked
	filters     []*filter.Filter // of each
	index       *filter.Index
}

// ranked is an adjustment with its target, which takes time to spell.
type ranked struct {
	*Adjustment
	target string
}

func newLayer(byTarget map[string]*Adjustment) *layer {
	l := &layer{byTarget: byTarget, byDomain: map[string]*domainIndex{}}
	for target, a := range byTarget {
		if a == nil {
			continue
		}
		domain := l.byDomain[a.Domain]
		if domain == nil {
			domain = new(domainIndex)
			l.byDomain[a.Domain] = domain
		}
		r := &domain.overrides
		if a.IsBan() {
			r = &domain.bans
		}
		r.adjustments = append(r.adjustments, ranked{Adjustment: a, target: target})
	}
	patterns := new(filter.PatternSet)
	for _, domain := range l.byDomain {
		domain.bans.prepare(&domain.keys, patterns)
		domain.overrides.prepare(&domain.keys, patterns)
	}
	_ = patterns.Compile() // bans must apply even if their patterns have to be tried one by one
	return l
}

// byPrecedence compares two bans or two overrides. It puts first the ban that ends last. It puts
// first the override with the most attributes, and of those the one with the lowest count. Targets
// break a tie, so that all replicas agree.
func byPrecedence(a, b ranked) int {
	byTarget := strings.Compare(a.target, b.target)
	if a.IsBan() {
		return cmp.Or(b.Expires.Compare(a.Expires), byTarget)
	}
	return cmp.Or(cmp.Compare(len(b.Attributes), len(a.Attributes)), cmp.Compare(a.Count, b.Count), byTarget)
}

func (r *ranking) prepare(keys *filter.Keys, patterns *filter.PatternSet) {
	slices.SortFunc(r.adjustments, byPrecedence)
	for _, a := range r.adjustments {
		f := new(filter.Filter)
		for key, value := range a.Attributes {
			f.When = append(f.When, filter.Condition{Key: key, Values: []filter.Value{filter.ParseValue(value)}})
		}
		f.Prepare(keys, patterns)
		r.filters = append(r.filters, f)
	}
	r.index = filter.NewIndex(r.filters)
}
