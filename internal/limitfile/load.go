// Package limitfile reads limit files into a [descriptors.Policy]. It reports every mistake in
// one pass, each with its file, its line, what was found and what would be accepted.
package limitfile

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/rlsd/rlsd/internal/adaptive"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/descriptors/filter"
)

// File is a limit file. Its Name appears in messages, and list files are found relative to it.
type File struct {
	Name    string
	Content []byte
}

// Options says how files are read.
type Options struct {
	// ReadList returns the content of a list file. If it is nil, there can be no list files.
	ReadList func(path string) ([]byte, error)
	// Manifests accepts Kubernetes manifests, and reads the limit files in their ConfigMaps.
	Manifests bool
	Settings
	Scale Scale
}

// Result is all that was found in some limit files. Problems are in order of file and line.
type Result struct {
	// Policy is nil if there are Errors.
	Policy           *descriptors.Policy
	Tests            []Test
	Errors, Warnings []descriptors.Problem
}

// Err returns the errors as one, with a line for each, or nil.
func (r *Result) Err() error {
	var errs []error
	for _, p := range r.Errors {
		errs = append(errs, errors.New(p.String()))
	}
	return errors.Join(errs...)
}

// Load returns the policy of files that need no options.
func Load(files ...File) (*descriptors.Policy, error) {
	result := Read(files, Options{})
	return result.Policy, result.Err()
}

// Read reads files in order. No files at all make an empty policy.
func Read(files []File, options Options) *Result {
	l := &loader{
		options:   options,
		digest:    sha256.New(),
		byName:    map[string]*descriptors.Domain{},
		lists:     map[string]*filter.List{},
		zones:     map[string]*time.Location{},
		signalsAt: map[adaptive.SignalID]descriptors.Position{},
		reported:  map[descriptors.Problem]bool{},
		aliases:   aliasBudget{left: aliasAllowance},
		topNodes:  map[topNode]*descriptors.Node{},
	}
	for _, f := range files {
		l.limitFile(f)
	}
	// Lists come last, so that they are not in memory together with a parse tree.
	for _, list := range l.unreadLists {
		l.readList(list)
	}
	if l.tooLarge {
		return &Result{Errors: sorted(l.errors), Warnings: sorted(l.warnings)}
	}
	policyHash := hex.EncodeToString(l.digest.Sum(nil)[:8])
	policy, mistake := descriptors.NewPolicy(l.domains, policyHash, sorted(l.warnings))
	if mistake != nil {
		l.errorAt(mistake.Position, "%s", mistake.Message)
	}
	result := &Result{Tests: l.tests, Errors: sorted(l.errors), Warnings: sorted(slices.Clone(policy.Warnings()))}
	if len(l.errors) == 0 {
		result.Policy = policy
	}
	return result
}

// loader is the state of one Read. Its methods report a mistake and carry on.
type loader struct {
	options Options
	digest  hash.Hash
	aliases aliasBudget

	// These are the totals so far of what the bounds apply to.
	yamlBytes, ruleBytes, listBytes, listEntries int
	// tooLarge is set once a bound has been passed.
	tooLarge bool
	// keys has the attributes that the current document has mentioned.
	keys map[string]bool

	// file is the name of the file that is being read.
	file string
	// While limits in a ConfigMap are read, configMap is its data and lineOffset the number of
	// lines before them.
	configMap  *yaml.Node
	lineOffset int

	domains     []*descriptors.Domain
	byName      map[string]*descriptors.Domain
	lists       map[string]*filter.List
	zones       map[string]*time.Location
	unreadLists []unreadList
	// topNodes has the top level of each tree that later documents may add to.
	topNodes map[topNode]*descriptors.Node
	// signalsAt has where each signal is defined.
	signalsAt map[adaptive.SignalID]descriptors.Position
	tests     []Test

	errors, warnings []descriptors.Problem
	reported         map[descriptors.Problem]bool
	// mistakes counts the errors, including those that are left out as repeats.
	mistakes int
}

// limitFile reads a file, unless it is too large to parse.
func (l *loader) limitFile(f File) {
	l.file = f.Name
	at := descriptors.Position{File: f.Name}
	l.yamlBytes += len(f.Content)
	if !l.within(l.options.Scale.YAMLBytes(), l.yamlBytes, at) {
		return
	}
	text, ok := l.accept(f.Name, f.Content)
	if !ok || !l.within(l.options.Scale.yamlNodes(), parseCost(text), at) {
		return
	}
	l.aliases.sizes = map[*yaml.Node]int{}
	l.documents(text, l.document)
	l.aliases.sizes = nil // it refers to the parse tree
}

// accept adds a file to the policy's hash, and returns it as UTF-8.
func (l *loader) accept(name string, content []byte) ([]byte, bool) {
	sum := sha256.Sum256(content)
	l.digest.Write(sum[:])
	return l.decode(name, content)
}

// documents visits each YAML document of text that is not empty.
func (l *loader) documents(text []byte, visit func(root *yaml.Node)) {
	decoder := yaml.NewDecoder(forParser(text))
	for !l.tooLarge {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				l.syntaxError(err, text)
			}
			return
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		root := document.Content[0]
		if _, culprit := l.aliases.measure(root); culprit != nil {
			l.errorf(culprit, "alias *%s contains itself or expands too far; aliases may add %d values, and %d more for each that is written out",
				culprit.Value, aliasAllowance, aliasesPerNode)
			return
		}
		visit(resolve(root))
	}
}

func (l *loader) document(root *yaml.Node) {
	switch {
	case !isManifest(root):
		l.domain(root)
	case l.options.Manifests:
		l.manifest(root)
	default:
		l.errorf(root, `this is a Kubernetes manifest, not a limit file; mount the ConfigMap, or check it with "rlsd validate"`)
	}
}

func (l *loader) domain(root *yaml.Node) {
	f, ok := l.fields(root, &documentShape)
	if !ok {
		return
	}
	l.keys = map[string]bool{}
	d := &descriptors.Domain{Name: l.requiredText(f, "domain"), Position: l.position(root)}
	d.Tree = l.tree(d.Name, f.get("descriptors"))
	d.InlineLimit = &descriptors.Rule{Domain: d.Name, Name: descriptors.InlineLimitName, Tree: true, Position: d.Position}
	d.InlineLimit.Tolerance = l.options.Tolerance
	l.options.applyTo(d.InlineLimit)
	first := l.byName[d.Name]
	if first != nil && l.options.MergeDomains {
		d.Signals = slices.Clone(first.Signals) // so that this document can name them
	}
	l.signals(d, f.get("signals"))
	for _, item := range l.items(f.get("limits"), "limits") {
		if rule := l.limit(d, item); rule != nil {
			d.Limits = append(d.Limits, rule)
		}
	}
	for _, item := range l.items(f.get("costs"), "costs") {
		if cost := l.cost(item); cost != nil {
			d.Costs = append(d.Costs, cost)
		}
	}
	for _, item := range oneOrMany(f.get("log_values")) {
		l.spend(item, itemBytes)
		d.LogValues = append(d.LogValues, l.text(item, "log_values"))
	}
	for _, item := range l.items(f.get("tests"), "tests") {
		l.test(d, item)
	}

	if l.options.MergeDomains {
		l.checkTopNodes(d)
	}
	if first != nil && d.Name != "" {
		if l.options.MergeDomains {
			join(first, d)
		} else {
			l.errorf(f.get("domain"), "domain %s is already defined at %s; a domain must be in one document", quote(d.Name), first.Position)
		}
		return
	}
	l.byName[d.Name] = d
	l.domains = append(l.domains, d)
}

// topNode identifies a node at the top of a domain's tree.
type topNode struct{ domain, key, value string }

// checkTopNodes reports the nodes at the top of a document's tree that an earlier document has.
func (l *loader) checkTopNodes(d *descriptors.Domain) {
	for _, n := range d.Tree {
		if first := l.topNodes[topNode{domain: d.Name, key: n.Key, value: n.Value}]; first != nil {
			l.errorAt(n.Position, "descriptor %s is already defined at %s; merge the two", quote(n.Label()), first.Position)
		}
	}
	for _, n := range d.Tree {
		l.topNodes[topNode{domain: d.Name, key: n.Key, value: n.Value}] = n
	}
}

// join adds to a domain what a later document says of it. Trees are not merged below their top.
// The later document's signals already include the earlier ones.
func join(d, more *descriptors.Domain) {
	d.Tree = append(d.Tree, more.Tree...)
	d.Limits = append(d.Limits, more.Limits...)
	d.Costs = append(d.Costs, more.Costs...)
	d.Signals = more.Signals
	d.LogValues = append(d.LogValues, more.LogValues...)
}
