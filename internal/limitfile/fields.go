package limitfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/rlsd/rlsd/internal/spelling"
)

// shape is the fields that one kind of mapping may have.
type shape struct {
	// what names the mapping in messages.
	what   string
	fields []string
	// reference lists the fields that envoyproxy/ratelimit knows here. In such a mapping its
	// leniency applies: a repeated field, or one of its fields from another level, is a warning.
	reference []string
	// bytes is the memory that such a mapping takes once loaded.
	bytes int
}

var (
	// counting is the fields that tune a limit, in the tree and in `limits:` alike.
	counting = []string{"algorithm", "burst", "queue", "ban", "ban_after", "ban_max", "on_failure", "tolerance"}

	documentShape = extend("the top level", domainBytes, []string{"domain", "descriptors"}, "limits", "costs", "signals", "log_values", "tests")
	nodeShape     = extend("a descriptor", treeNodeBytes, []string{
		"key", "value", "descriptors", "rate_limit", "shadow_mode", "quota_mode",
		"share_threshold", "detailed_metric", "value_to_metric", "metadata",
	})
	rateLimitShape = extend("rate_limit", ruleBytes, []string{"unit", "requests_per_unit", "unlimited", "name", "replaces"},
		append([]string{"unit_multiplier"}, counting...)...)
	replacesShape = extend("an item of replaces", itemBytes, []string{"name"})

	limitShape = shape{what: "a limit", bytes: ruleBytes, fields: append([]string{
		"name", "when", "unless", "per", "rate", "timezone", "meter", "unlimited", "action", "shadow_mode",
		"from", "until", "hours", "scale", "shares", "regular",
	}, counting...)}
	perShape      = shape{what: "an item of per", bytes: itemBytes, fields: []string{"key", "ipv4", "ipv6"}}
	listFileShape = shape{what: "a list file", bytes: itemBytes, fields: []string{"file"}}
	costShape     = shape{what: "a cost", bytes: mappingBytes, fields: []string{"when", "unless", "cost"}}
	shareShape    = shape{what: "an item of shares", bytes: mappingBytes, fields: []string{"when", "unless", "share"}}
	signalShape   = shape{what: "a signal", bytes: signalBytes, fields: []string{"name", "query", "every", "stale_after", "above", "min", "max"}}
	testShape     = shape{what: "a test", bytes: mappingBytes, fields: []string{"name", "start", "request", "descriptors", "steps"}}
	stepShape     = shape{what: "a step", bytes: mappingBytes, fields: []string{
		"signals", "wait", "send", "every", "request", "mode", "cost", "amounts", "allowed", "denied_by", "remaining",
	}}

	shapes = []*shape{
		&documentShape, &nodeShape, &rateLimitShape, &replacesShape,
		&limitShape, &perShape, &listFileShape, &costShape, &shareShape, &signalShape, &testShape, &stepShape,
	}
)

// extend returns the shape of a mapping that has the fields of envoyproxy/ratelimit, and more.
func extend(what string, bytes int, reference []string, more ...string) shape {
	return shape{what: what, fields: slices.Concat(reference, more), reference: reference, bytes: bytes}
}

// anchorPrefix starts the top-level fields that exist only to define anchors.
const anchorPrefix = "x-"

// pair is one entry of a mapping, with aliases resolved.
type pair struct{ key, value *yaml.Node }

// fields is a mapping whose keys a shape allows.
type fields struct {
	node  *yaml.Node
	shape *shape
	pairs []pair
	// misspelt lists the fields that unknown keys seem to mean, and that are not reported missing.
	misspelt []string
}

// get returns the value of a field, or nil if it is absent or null.
func (f *fields) get(name string) *yaml.Node {
	for _, p := range f.pairs {
		if p.key.Value == name && !isNull(p.value) {
			return p.value
		}
	}
	return nil
}

// fields reads n as a mapping of shape s. It fails if n is none, or if there is no room for it.
func (l *loader) fields(n *yaml.Node, s *shape) (*fields, bool) {
	if n.Kind != yaml.MappingNode {
		l.errorf(n, "%s is %s, want a mapping with the fields %s", s.what, describe(n), strings.Join(s.fields, ", "))
		return nil, false
	}
	if !l.spend(n, s.bytes) {
		return nil, false
	}
	f := &fields{node: n, shape: s}
	f.pairs = slices.DeleteFunc(l.pairs(n, s.reference), func(p pair) bool {
		known := slices.Contains(s.fields, p.key.Value)
		forAnchors := s == &documentShape && strings.HasPrefix(p.key.Value, anchorPrefix)
		if !known && !forAnchors {
			l.unknownField(f, p.key)
		}
		return !known
	})
	return f, true
}

// unknownField reports a key that f may not have, with a guess at what was meant.
func (l *loader) unknownField(f *fields, key *yaml.Node) {
	if f.shape.reference != nil && l.misplacedField(f.shape, key) {
		return
	}
	name := key.Value
	advice := "want one of " + strings.Join(f.shape.fields, ", ")
	if meant, _, hasColon := strings.Cut(name, ":"); hasColon {
		f.misspelt = append(f.misspelt, meant)
		advice = "put a space after the colon"
	} else if meant, ok := spelling.Closest(name, f.shape.fields); ok {
		f.misspelt = append(f.misspelt, meant)
		advice = fmt.Sprintf("did you mean %q?", meant)
	} else if meant, ok := spelling.Closest(name, rateLimitShape.fields); ok && f.shape == &nodeShape {
		advice = fmt.Sprintf("did you mean %q, in rate_limit?", meant)
	}
	l.errorf(key, "unknown field %s in %s; %s", quote(name), f.shape.what, advice)
}

// misplacedField reports a key of s that belongs at another level of the tree, and returns
// whether it is one.
func (l *loader) misplacedField(s *shape, key *yaml.Node) bool {
	for _, home := range shapes {
		if home.reference == nil {
			continue
		}
		if slices.Contains(home.reference, key.Value) {
			l.warnf(key, "%s is ignored here; it belongs in %s", key.Value, home.what)
			return true
		}
		if slices.Contains(home.fields, key.Value) {
			l.errorf(key, "%s is not a field of %s; it belongs in %s", key.Value, s.what, home.what)
			return true
		}
	}
	return false
}

// missing reports that f lacks a field, unless a misspelling of it has been reported.
func (l *loader) missing(f *fields, name, want string) {
	if slices.Contains(f.misspelt, name) {
		l.mistakes++
		return
	}
	l.errorf(f.node, "%s has no %s; want %s", f.shape.what, name, want)
}

// pairs returns the entries of a mapping, followed by those that `<<` merges in. A repeated key
// is an error unless it is among repeatable, and then the last stands.
func (l *loader) pairs(mapping *yaml.Node, repeatable []string) []pair {
	pairs := make([]pair, 0, len(mapping.Content)/2)
	var merged []pair
	indexOf := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		p := pair{key: resolve(mapping.Content[i]), value: resolve(mapping.Content[i+1])}
		first, repeated := indexOf[p.key.Value]
		switch {
		case p.key.Kind != yaml.ScalarNode:
			l.errorf(p.key, "a key is %s, want text; is this a template that was not rendered?", describe(p.key))
		case p.key.Value == "<<" && p.key.Style == 0:
			merged = append(merged, l.merge(p.value, repeatable)...)
		case !repeated:
			indexOf[p.key.Value] = len(pairs)
			pairs = append(pairs, p)
		case slices.Contains(repeatable, p.key.Value):
			l.warnf(p.key, "%s is repeated, so the one on line %d is ignored; is a \"-\" missing?", p.key.Value, l.position(pairs[first].key).Line)
			pairs[first] = p
		default:
			l.errorf(p.key, "%s is repeated; it is already on line %d", quote(p.key.Value), l.position(pairs[first].key).Line)
		}
	}
	for _, p := range merged {
		if _, overridden := indexOf[p.key.Value]; !overridden {
			indexOf[p.key.Value] = len(pairs)
			pairs = append(pairs, p)
		}
	}
	return pairs
}

// merge returns the entries of the mappings that a `<<` names.
func (l *loader) merge(value *yaml.Node, repeatable []string) []pair {
	var merged []pair
	for _, source := range oneOrMany(value) {
		if source.Kind != yaml.MappingNode {
			l.errorf(source, "<< merges %s, want a mapping", describe(source))
			continue
		}
		merged = append(merged, l.pairs(source, repeatable)...)
	}
	return merged
}

// entries reads n, which may be nil, as a mapping with keys of the user's choice.
func (l *loader) entries(n *yaml.Node, field, example string) []pair {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		l.errorf(n, "%s is %s, want a mapping such as %s", field, describe(n), example)
		return nil
	}
	pairs := l.pairs(n, nil)
	if !l.spend(n, entryBytes*len(pairs)) {
		return nil
	}
	return pairs
}

// items reads n, which may be nil, as a list.
func (l *loader) items(n *yaml.Node, field string) []*yaml.Node {
	if n != nil && n.Kind != yaml.SequenceNode {
		l.errorf(n, `%s is %s, want a list, with "- " before each item`, field, describe(n))
		return nil
	}
	return oneOrMany(n)
}

// oneOrMany returns the items of a list, or else n alone unless it is nil.
func oneOrMany(n *yaml.Node) []*yaml.Node {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	items := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		items[i] = resolve(item)
	}
	return items
}

// resolve returns what an alias stands for, and any other node as it is.
func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
