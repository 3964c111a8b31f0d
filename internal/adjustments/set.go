package adjustments

import (
	"maps"
	"slices"
)

const (
	// smallLayer is the size up to which a layer is rebuilt for every change.
	smallLayer = 32
	// layerRatio is the least ratio of the sizes of two neighbouring layers.
	layerRatio = 8
)

// Set is some adjustments, indexed. It never changes. A nil Set is empty.
//
// An index cannot be changed, and building a large one for every new ban would be slow. So a set
// has a few layers, as a log-structured merge tree does. A change goes into a small layer, which
// hides what the larger ones have for its targets, and is merged into them once it has grown.
type Set struct {
	layers []*layer // newest and smallest first
}

// NewSet indexes list, apart from the overrides that are suspended. It returns nil if list is empty.
func NewSet(list []*Adjustment) *Set {
	if len(list) == 0 {
		return nil
	}
	stacks := map[string][]*Adjustment{}
	for _, a := range list {
		target := a.target()
		stacks[target] = append(stacks[target], a)
	}
	byTarget := map[string]*Adjustment{}
	for target, stack := range stacks {
		byTarget[target] = inForce(stack)
	}
	return &Set{layers: []*layer{newLayer(byTarget)}}
}

// inForce returns the one that applies of some adjustments with one target: the ban that ends
// last, or the override that ends first. It returns nil if there are none.
func inForce(stack []*Adjustment) *Adjustment {
	switch {
	case len(stack) == 0:
		return nil
	case stack[0].IsBan():
		return slices.MaxFunc(stack, compareEnds)
	default:
		return slices.MinFunc(stack, compareEnds)
	}
}

func (s *Set) isLayered() bool { return s != nil && len(s.layers) > 1 }

// with returns a set like s in which each target of changes has that adjustment, or none for nil.
func (s *Set) with(changes map[string]*Adjustment) *Set {
	var older []*layer
	if s != nil {
		older = s.layers
	}
	for len(older) > 0 && len(older[0].byTarget) < max(smallLayer, layerRatio*len(changes)) {
		merged := maps.Clone(older[0].byTarget)
		maps.Copy(merged, changes)
		changes = merged
		older = older[1:]
	}
	if len(older) == 0 { // nothing is left to hide
		maps.DeleteFunc(changes, func(_ string, a *Adjustment) bool { return a == nil })
	}
	return &Set{layers: append([]*layer{newLayer(changes)}, older...)}
}
