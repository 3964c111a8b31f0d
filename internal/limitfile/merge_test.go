package limitfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// readMerged reads texts as 1.yaml, 2.yaml and so on, and joins their domains.
func readMerged(texts ...string) *Result {
	var files []File
	for i, text := range texts {
		files = append(files, File{Name: fmt.Sprintf("%d.yaml", i+1), Content: []byte(text)})
	}
	return Read(files, Options{Settings: Settings{MergeDomains: true}})
}

func withSignals(names ...string) string {
	lines := []string{"domain: d", "signals:"}
	for _, name := range names {
		lines = append(lines, "- {name: "+name+", above: 0.8}")
	}
	return strings.Join(lines, "\n")
}

func TestMergedFilesShareTheirSignals(t *testing.T) {
	result := readMerged(withSignals("cpu"), withSignals("lag"), limits("{name: n, rate: 9/1s, scale: [cpu, lag]}")+
		"\ntests: [{name: t, steps: [{signals: {cpu: 1}, allowed: 1}]}]")
	if err := result.Err(); err != nil {
		t.Fatal(err)
	}
	signals := result.Policy.Signals()
	if names := result.Policy.Domain("d").SignalNames(); !slices.Equal(names, []string{"cpu", "lag"}) {
		t.Fatalf("the signals are %q", names)
	}
	if !slices.Equal(result.Policy.Rules()[0].Scale, signals) {
		t.Error("the rule does not scale by the policy's signals")
	}
	if result.Tests[0].Steps[0].Signals[signals[0]] != 1 {
		t.Error("the test does not set the policy's signal")
	}
}

func TestAMergedFileMayRepeatASignal(t *testing.T) {
	for above, wantWarnings := range map[string]string{
		"0.8": "[]",
		"0.5": `[2.yaml:2: signal "cpu" is defined differently at 1.yaml:3, so this one is ignored]`,
	} {
		second := "domain: d\nsignals: [{name: cpu, above: " + above + "}]\nlimits: [{name: n, rate: 9/1s, scale: cpu}]"
		result := readMerged(withSignals("cpu"), second)
		if err := result.Err(); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(result.Warnings); got != wantWarnings {
			t.Errorf("above %s: got %s, want %s", above, got, wantWarnings)
		}
		signals := result.Policy.Signals()
		if len(signals) != 1 || signals[0].Above != 0.8 || !slices.Equal(result.Policy.Rules()[0].Scale, signals) {
			t.Errorf("above %s: the rule does not scale by the first file's signal alone", above)
		}
	}
}

func TestSignalsAreCheckedAcrossMergedFiles(t *testing.T) {
	var most []string
	for i := range maxSignals {
		most = append(most, fmt.Sprint("s", i))
	}
	for want, result := range map[string]*Result{
		`2.yaml:4: signal "lag" is already defined at 2.yaml:3`: readMerged(withSignals("cpu"), withSignals("lag", "lag")),
		"2.yaml:3: a domain may have at most 100 signals":       readMerged(withSignals(most...), withSignals("cpu")),
		`2.yaml:1: scale names "cpu"`:                           readMerged(withSignals("cpu"), "{domain: other, limits: [{name: n, rate: 9/1s, scale: cpu}]}"),
	} {
		if err := result.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
