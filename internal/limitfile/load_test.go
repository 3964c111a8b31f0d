package limitfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/explain"
)

// read reads text as f.yaml, beside a file list.txt.
func read(text, list string) *Result {
	return Read([]File{{"f.yaml", []byte(text)}}, Options{Manifests: true, ReadList: func(path string) ([]byte, error) {
		if path != "list.txt" {
			return nil, fs.ErrNotExist
		}
		return []byte(list), nil
	}})
}

func limits(items ...string) string { return "domain: d\nlimits:\n- " + strings.Join(items, "\n- ") }
func tree(items ...string) string {
	return "domain: d\ndescriptors:\n- " + strings.Join(items, "\n- ")
}

// effects returns what each rule of a clean file does.
func effects(t *testing.T, text string) string {
	t.Helper()
	result := read(text, "")
	if result.Policy == nil || len(result.Warnings) > 0 {
		t.Errorf("%q: %v %v", text, result.Errors, result.Warnings)
		return ""
	}
	var all []string
	for _, r := range result.Policy.Rules() {
		all = append(all, r.Effect())
	}
	return strings.Join(all, "; ")
}

func TestRatesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"10 / Minute": "10/1m sliding_window", "100/min": "100/1m sliding_window", "5 per second": "5/1s sliding_window",
		"10_000/day": "10000/day fixed_window in UTC", `"10,000/Week"`: "10000/week fixed_window in UTC",
		"5/15 minutes": "5/15m sliding_window", "1/1h30m": "1/90m sliding_window", "1/1.5s": "1/1500ms sliding_window",
		"010/7d": "10/7d sliding_window", "0/250ms": "0/250ms sliding_window",
		"9/month, timezone: Asia/Tokyo":        "9/month fixed_window in Asia/Tokyo",
		"9/month, algorithm: sliding_window":   "9/30d sliding_window",
		"9/day, burst: 3":                      "9/1d token_bucket, burst 3",
		"9/s, algorithm: token_bucket":         "9/1s token_bucket, burst 9",
		"9/s, queue: 3":                        "9/1s leaky_bucket, queue 3",
		"9/s, per: ip, ban: 1h, ban_after: 3":  "9/1s sliding_window, ban 1h, ban_after 3",
		"9/s, shadow_mode: Yes, meter: tokens": "9/1s sliding_window, meter tokens, shadow_mode",
	} {
		if got := effects(t, limits("{name: n, rate: "+typed+"}")); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestOneLineUpgradesATreeRule(t *testing.T) {
	got := effects(t, tree(
		"{key: a, rate_limit: {unit: MINUTE, requests_per_unit: 1_000, unit_multiplier: 5}}",
		"{key: b, rate_limit: {unit: month, requests_per_unit: 5, burst: 9, ban: 1d}}",
		"{key: c, quota_mode: true, rate_limit: {unit: unknown, unlimited: true, requests_per_unit: 0}}"))
	if got != "1000/5m fixed_window; 5/30d token_bucket, burst 9, ban 1d; unlimited, quota_mode" {
		t.Error(got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := limits("{name: a, rate: 1/s}", "{name: b, rate: 2/s}") + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16,
		"empty documents":   "---\n# nothing\n---\n" + clean + "---\n",
		"several documents": limits("{name: a, rate: 1/s}") + "\n---\ndomain: e\nlimits: [{name: a, rate: 2/s}]",
		"anchors":           "x-base: &base {name: a, rate: 1/s}\n" + limits("*base", "{rate: 2/s, <<: *base, name: b}"),
	} {
		if got := effects(t, text); got != "1/1s sliding_window; 2/1s sliding_window" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestListFilesAsPeopleSaveThem(t *testing.T) {
	result := read(limits("{name: n, when: {v: [inline, {file: list.txt}]}, action: deny}"),
		"\ufeff10.0.0.1\r\n\r\n# a comment\n; another\n  10.1.0.5/16 ; SBL1\n\"a # b\"\rbot*\t# why\nMozilla (X11; Linux)")
	if result.Policy == nil || len(result.Warnings) > 0 {
		t.Fatal(result.Errors, result.Warnings)
	}
	for value, want := range map[string]int{
		"10.0.0.1": 1, "10.1.9.9": 1, "a # b": 1, "bots": 1, "inline": 1, "Mozilla (X11; Linux)": 1,
		"": 0, "# a comment": 0, "10.0.0.2": 0,
	} {
		check := descriptors.Check{Domain: "d", Attributes: []descriptors.Entry{{Key: "v", Value: value}}}
		m := result.Policy.Match(check.Request(), new(descriptors.Env), new(descriptors.Scratch))
		if len(m.Matches) != want {
			t.Errorf("%q has %d matches, want %d", value, len(m.Matches), want)
		}
	}
}

func TestMetadataHasTheTypesOfJSON(t *testing.T) {
	result := read(tree(`{key: k, rate_limit: {unlimited: true}, metadata: {a: {b: 2, c: [yes, "1", 1.5, ~]}, d: 2020-01-01}}`), "")
	want := map[string]any{"a": map[string]any{"b": 2.0, "c": []any{true, "1", 1.5, nil}}, "d": "2020-01-01"}
	if got := result.Policy.Rules()[0].Metadata; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func aliasBomb() string {
	var bomb strings.Builder
	bomb.WriteString("domain: d\nx-0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 30; i++ {
		fmt.Fprintf(&bomb, "x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return bomb.String()
}

const configMap = "apiVersion: v1\nkind: ConfigMap\ndata:\n  other.conf: x\n  ips: 10.0.0.1\n  a.yaml: |\n    domain: d\n    limits:\n"

var errorCases = map[string]string{
	limits("{name: n, rat: 1/s}"):                                 `f.yaml:3: unknown field "rat" in a limit; did you mean "rate"?`,
	limits("{name: n, rate:1/s}"):                                 "put a space after the colon",
	limits("{name: n}"):                                           "f.yaml:3: a limit has no rate",
	limits("{rate: 1/s}"):                                         "has no name",
	limits(`{name: "a\nb", rate: 1/s}`):                           "without line breaks",
	limits("{name: n, rate: 100}"):                                `rate is "100", want COUNT/PERIOD`,
	limits("{name: n, rate: 1.5/s}"):                              `is "1.5", want a whole number`,
	limits("{name: n, rate: 1/minit}"):                            `did you mean "minute"?`,
	limits("{name: n, rate: 1/1M}"):                               `is "1M", want a duration`,
	limits("{name: n, rate: 1/11y}"):                              "from 1ms to 10y",
	limits("{name: n, rate: 1/s, rate: 2/s}"):                     `"rate" is repeated`,
	limits("{name: n, rate: 1/s, algorithm: token-bucket}"):       `did you mean "token_bucket"?`,
	limits("{name: n, rate: 1/s, burst: 0}"):                      `burst is "0", want a whole number from 1`,
	limits("{name: n, rate: 1/s, burst: 2, queue: 2}"):            "queue is for leaky_bucket",
	limits("{name: n, rate: 100001/s, algorithm: sliding_log}"):   "at most 100000",
	limits("{name: n, rate: 1/s, ban: 1h}"):                       "ban needs per",
	limits("{name: n, rate: 1/s, per: ip, ban: 60}"):              `ban is "60", want a duration`,
	limits("{name: n, rate: 1/s, ban_after: 2}"):                  "ban_after needs ban",
	limits("{name: n, rate: 1/s, tolerance: 5}"):                  `tolerance is "5", want a percentage`,
	limits("{name: n, rate: 1/s, queue: 2, tolerance: 5%}"):       "tolerance cannot go with a queue",
	limits("{name: n, unlimited: true, tolerance: 5%}"):           "tolerance cannot go with",
	limits("{name: n, rate: 1/day, timezone: Mars}"):              "want an IANA name",
	limits("{name: n, rate: 1/24h, timezone: UTC}"):               "timezone is for a fixed_window",
	limits("{name: n, rate: 1/s, action: deny}"):                  "rate cannot go with action",
	limits("{name: n, rate: 1/s, per: [{key: ip, ipv4: 33}]}"):    "from 0 to 32",
	limits("name: n\n  rate: 1/s\n  per: org, user"):              "f.yaml:5: the attribute \"org, user\" in per has a comma",
	limits("{name: n, action: deny, when: }"):                     "when is empty",
	limits("{name: n, action: deny, when: {ip: }}"):               `"ip" in when is empty`,
	limits("{name: n, action: deny, when: {ip: 10.0.0.0/33}}"):    "is not an address or subnet",
	limits("{name: n, action: deny, when: {ip: {file: no.txt}}}"): `f.yaml:3: cannot read the list file "no.txt"`,
	limits("name: n\n  when: {path: *.png}"):                      "needs quotes",
	limits("name: n\n\trate: 1/s"):                                "f.yaml:4: not valid YAML: the line is indented with a tab",
	"domain: d\n# caf\xe9":                                        "f.yaml:2: this line is not UTF-8",
	"domain: d\n---\ndomain: d":                                   `f.yaml:3: domain "d" is already defined at f.yaml:1`,
	"domain:\u00a0d\nlimits: []":                                  "f.yaml:1: not valid YAML: a no-break space",
	"```yaml\ndomain: d":                                          "Markdown fence",
	"limits: []":                                                  "has no domain",
	"domain: d\nlimits: {name: n}":                                "want a list",
	"domain: d\ntests: [{name: t, steps: [{send: 1}]}]":           "checks nothing",
	"domain: d\ndescriptors: &a [{key: k, descriptors: *a}]":      "f.yaml:2: alias *a contains itself",
	aliasBomb():                                                "expands too far",
	tree("{key: k, rate_limit: {}}"):                           "rate_limit has no unit",
	tree("{key: k, burst: 5}"):                                 "it belongs in rate_limit",
	tree("{key: k}", `{key: k, value: ""}`):                    `f.yaml:4: descriptor "k" is already defined on line 3`,
	tree("{key: k, value: v, share_threshold: true}"):          "needs a *",
	tree("{key: k, rate_limit: {unit: day, unlimited: true}}"): "unit cannot go with unlimited",
	configMap + "    - {name: n, rat: 1/s}":                    `f.yaml:9: unknown field "rat"`,

	tree("{key: k, rate_limit: {unit: days, requests_per_unit: 1}}"):                `did you mean "day"?`,
	tree("{key: k, rate_limit: {unit: day, requests_per_unit: 4294967296}}"):        "from 0 to 4294967295",
	tree("{key: k, rate_limit: {unlimited: true, name: a, replaces: [{name: a}]}}"): "replaces itself",
}

func TestEachMistakeGetsOneMessageThatNamesIt(t *testing.T) {
	for text, want := range errorCases {
		if result := read(text, ""); result.Policy != nil || len(result.Errors) != 1 || !strings.Contains(result.Errors[0].String(), want) {
			t.Errorf("%.200q: got %v, want %q", text, result.Errors, want)
		}
	}
}

func TestEveryErrorIsReportedInOneRun(t *testing.T) {
	_, err := Load(File{"a.yaml", []byte(limits("{name: n, rate: x, burst: y}", "7"))}, File{"b.yaml", []byte("{")}, File{"c.yaml", []byte("domain: d")})
	var places []string
	for line := range strings.Lines(err.Error()) {
		places = append(places, strings.Fields(line)[0][:6])
	}
	if got := strings.Join(places, " "); got != "a.yaml a.yaml a.yaml b.yaml c.yaml" {
		t.Error(err)
	}
}

func TestDoubtfulFilesLoadWithAWarning(t *testing.T) {
	for text, want := range map[string]string{
		tree("{key: k, rate_limit: {unit: day, requests_per_unit: 1, shadow_mode: true}}"): "f.yaml:3: shadow_mode is ignored here; it belongs in a descriptor",
		tree("{key: k, unit: day}"):                                       "it belongs in rate_limit",
		tree("{key: k, rate_limit: {unit: day}}"):                         "refuses every request",
		tree("{key: k, rate_limit: {unit: day, requests_per_unit: 010}}"): "octal and means 8",
		tree("key: a\n  key: b"):                                          "f.yaml:4: key is repeated",
		tree("{key: k, shadow_mode: true, descriptors: [{key: j, rate_limit: {unit: day, requests_per_unit: 1}}]}"):   "do not inherit",
		limits("{name: n, per: org, rate: 1/s}", "{name: n, when: {org: acme}, rate: 9/s}"):                           `f.yaml:4: this "n" never applies, because the one on line 3`,
		limits("{name: n, when: {p: /a*}, rate: 1/s}", "{name: n, when: {p: [/ab*, /ac]}, rate: 9/s}"):                "never applies",
		limits("{name: n, when: {ip: 10.0.0.0/8}, rate: 1/s}", "{name: n, when: {ip: 10.1.0.0/16, a: b}, rate: 9/s}"): "never applies",
		limits("{name: n, when: {ip: {file: list.txt}}, action: deny}"):                                               `list.txt:2: "10.0.0.256" is among addresses`,
	} {
		if result := read(text, "10.0.0.1\n10.0.0.256"); result.Policy == nil || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0].String(), want) {
			t.Errorf("%q: got %v %v, want %q", text, result.Errors, result.Warnings, want)
		}
	}
}

func TestManifestsAreReadOnlyOnRequest(t *testing.T) {
	text := "apiVersion: v1\nkind: Service\n---\n" + configMap + "    - {name: n, when: {ip: {file: ips}}, action: deny}"
	if got := effects(t, text); got != "deny" {
		t.Error(got)
	}
	if _, err := Load(File{"f.yaml", []byte(text)}); err == nil || !strings.Contains(err.Error(), "Kubernetes manifest") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for text := range errorCases {
		f.Add(text, "10.0.0.0/8\nx*")
	}
	examples, _ := filepath.Glob("../../examples/*.yaml")
	for _, path := range examples {
		text, _ := os.ReadFile(path)
		f.Add(string(text), "")
	}
	f.Fuzz(func(t *testing.T, text, list string) {
		result := read(text, list)
		if (result.Policy == nil) == (len(result.Errors) == 0) {
			t.Fatalf("policy %v with errors %v", result.Policy, result.Errors)
		}
		if result.Policy == nil {
			return
		}
		for _, r := range result.Policy.Rules() {
			badNumbers := r.Limit.Period <= 0 || r.Limit.Count < 0
			if r.Name == "" || !utf8.ValidString(r.Name) || (r.Counts() && badNumbers) {
				t.Fatalf("unusable rule %+v", r)
			}
		}
		for _, test := range result.Tests {
			for _, step := range test.Steps {
				if _, err := explain.Check(result.Policy, step.Check, descriptors.Env{}); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
