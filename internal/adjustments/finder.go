package adjustments

import "github.com/rlsd/rlsd/internal/descriptors/filter"

// Finder finds the adjustments that apply to one request. The zero value is ready for Reset, and
// one that is used again does not allocate.
type Finder struct {
	// searches has one for each layer that has adjustments in the request's domain.
	searches   []search
	candidates []int32
}

// search is a request as one layer sees it.
type search struct {
	domain *domainIndex
	newer  []*layer
	views  filter.Views
}

// Reset starts on a request to a domain, and reports whether set may have any adjustments there.
// Unless it may, the other methods must not be called.
func (f *Finder) Reset(set *Set, domain string) bool {
	if set == nil {
		return false
	}
	if cap(f.searches) < len(set.layers) {
		f.searches = make([]search, len(set.layers))
	}
	f.searches = f.searches[:0]
	for i, l := range set.layers {
		index := l.byDomain[domain]
		if index == nil {
			continue
		}
		f.searches = f.searches[:len(f.searches)+1] // with the memory of its last use
		s := &f.searches[len(f.searches)-1]
		s.domain = index
		s.newer = set.layers[:i]
		s.views.Reset(&index.keys)
	}
	return len(f.searches) > 0
}

// Add takes in the entries of the request's next view.
func (f *Finder) Add(entries []filter.Entry) {
	for i := range f.searches {
		f.searches[i].views.Add(entries)
	}
}

// Override returns the override of a limit for one view, or nil.
func (f *Finder) Override(view int, limit string) *Adjustment { return f.best(view, limit) }

// Ban returns the ban on the first view that has one, or nil.
func (f *Finder) Ban() (ban *Adjustment, view int) {
	for view := range f.searches[0].views.Len() {
		if ban := f.best(view, ""); ban != nil {
			return ban, view
		}
	}
	return nil, 0
}

// best returns the override of a limit for a view or, given no limit, the ban. It may be nil.
func (f *Finder) best(view int, limit string) *Adjustment {
	var best ranked
	for i := range f.searches {
		found := f.first(&f.searches[i], view, limit)
		if found == nil {
			continue
		}
		if best.Adjustment == nil || byPrecedence(*found, best) < 0 {
			best = *found
		}
	}
	return best.Adjustment
}

// first is as best, for one layer.
func (f *Finder) first(s *search, view int, limit string) *ranked {
	r := &s.domain.overrides
	if limit == "" {
		r = &s.domain.bans
		if view > 0 && s.views.AllAlike() { // Ban has found none on the first view
			return nil
		}
	}
	if len(r.adjustments) == 0 {
		return nil
	}
	attributes := s.views.Enter(view)
	defer s.views.Leave(view)
	f.candidates = r.index.Candidates(attributes, f.candidates)
	for _, i := range f.candidates {
		a := &r.adjustments[i]
		if a.Limit == limit && r.filters[i].Matches(attributes) && !s.hidden(a.target) {
			return a
		}
	}
	return nil
}

// hidden reports whether a newer layer has replaced or removed the adjustment of a target.
func (s *search) hidden(target string) bool {
	for _, l := range s.newer {
		if _, found := l.byTarget[target]; found {
			return true
		}
	}
	return false
}
