package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/adaptive"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/explain"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
)

const tiers, tree = policytest.Tiers, policytest.Tree

var load = policytest.Load

func findings(t *testing.T, p *descriptors.Policy, request string) string {
	t.Helper()
	req := policytest.Envoy(request)
	e, err := explain.Check(p, descriptors.Check{Domain: "d", Attributes: req.Descriptors[0].Entries, Descriptors: req.Descriptors}, descriptors.Env{})
	if err != nil {
		t.Fatal(err)
	}
	var shown strings.Builder
	fmt.Fprintf(&shown, "cost %d, unused %v\n", e.Cost, e.Unused)
	for _, f := range append(e.Tree, e.Limits...) {
		fmt.Fprintf(&shown, "%d: %s%s | %s | %d more\n", f.Line, f.Reason, strings.Join(f.Counter, " "), f.Effect, f.Omitted)
	}
	return shown.String()
}

func TestExplainSaysWhy(t *testing.T) {
	var many strings.Builder
	many.WriteString("limits:")
	for i := range 50 {
		fmt.Fprintf(&many, "\n- {name: n, when: {org: o%d}, rate: 1/s}", i)
	}
	const replacing = `
descriptors:
  - {key: a, rate_limit: {name: a, unit: day, requests_per_unit: 1}}
  - {key: b, rate_limit: {unlimited: true, replaces: [{name: a}]}}`
	for _, c := range []struct{ file, request, want string }{
		{tiers, "org=o", `4: org is "o", and when wants "acme"`},
		{tiers, "org=o", "5: when needs plan, which the request lacks"},
		{tiers, "org=o", "7: org=o | 1/1s token_bucket, burst 5"},
		{tiers, "org=o User=u", `9: per needs user, which the request lacks (it has "User")`},
		{tiers, "org=o User=u endpoint=/export", "cost 5, unused [User]"},
		{tiers, "org=acme", "7: the alternative on line 4 comes first"},
		{tiers, "org=o user=root plan=enterprise", `9: unless matches: plan is "enterprise" and user is "root"`},
		{tiers, "org=o ip=203.0.113.7", `7: "blocked" on line 2 decides the whole request (deny)`},
		{tiers, "ip=10.1.2.3", "8: ip=10.1.2.0/24"},
		{tiers, "org=o endpoint=/chat", "5000/month fixed_window in UTC, meter tokens"},
		{many.String(), "org=o30", "| 20 more\n32:  | 1/1s sliding_window | 19 more"},
		{tree, "path=/b.png", "7: path=*.png | 5/1m fixed_window"},
		{tree, "path=/free", "6: this node has no rate_limit"},
		{tree, "org=acme", "11: the entries end here, where there is no rate_limit; want one more: team"},
		{tree, "org=acme user=u", "11: entry 2 (user=u) matches nothing here; want team"},
		{tree, "path=/abc user=u", "5: the tree ends here, but entry 2 (user=u) goes on"},
		{tree, "user=u org=o", "should org come first?"},
		{tree, "PATH=/", `did you mean "path"?`},
		{replacing, "a=1 | b=1", `2: "b" on line 3 replaces it`},
	} {
		if got := findings(t, load(t, c.file), c.request); !strings.Contains(got, c.want) {
			t.Errorf("%s: want %q in\n%s", c.request, c.want, got)
		}
	}
}

func TestExplainNamesTheDomainsThatExist(t *testing.T) {
	if _, err := explain.Check(load(t, tiers), descriptors.Check{Domain: "D"}, descriptors.Env{}); err == nil || !strings.Contains(err.Error(), `did you mean "d"?`) {
		t.Errorf("got %v", err)
	}
}

func TestExplanationReadsAsATable(t *testing.T) {
	p := load(t, "limits:\n- {name: a, per: org, rate: 1/s}\n- {name: bb, per: user, rate: 1/s}")
	e, _ := explain.Check(p, *policytest.Check("org=o plan=p"), descriptors.Env{})
	const want = `limits:
  applies  a   f.yaml:2  1/1s sliding_window, counted for org=o
  no       bb  f.yaml:3  per needs user, which the request lacks
No rule mentions plan.
With Redis, the request goes there: "a" has no tolerance.
`
	if e.String() != want {
		t.Errorf("got\n%s", e)
	}
}

func TestExplainSaysWhetherARequestWouldGoToRedis(t *testing.T) {
	for rule, want := range map[string]string{
		"rate: 1000/s":                        "need not go there: a replica that has read its counters admits it while they have room, in a fleet of up to 50.",
		"rate: 1000/s, tolerance: 1%":         "in a fleet of up to 10.",
		"rate: 1000/s, tolerance: 0%":         `goes there: "a" has no tolerance.`,
		"rate: 1000/s, per: org, ban: 1h":     `goes there: "a" has a queue or a ban`,
		"rate: 1000/s, meter: m":              `goes there: "a" is only asked whether it has room.`,
		"rate: 1000/s, burst: 19":             `goes there: "a" has a tolerance of 5% of 19, which is less than the cost.`,
		"unlimited: true, when: {org: \"o\"}": "need not go there: it touches no counter.",
	} {
		p := policytest.LoadWith(t, "limits: [{name: a, "+rule+"}]", limitfile.Settings{Tolerance: 500})
		if e, _ := explain.Check(p, *policytest.Check("org=o"), descriptors.Env{}); !strings.Contains(e.String(), want) {
			t.Errorf("%s: got\n%s", rule, e)
		}
	}
}

const adapting = `
signals: [{name: cpu, above: 0.8}]
limits:
- {name: a, rate: 1/1s, hours: Sat}
- {name: a, rate: 2/1s, per: [ip], regular: true}
- {name: a, rate: 100/1s, scale: cpu, shares: [{when: {priority: low}, share: 70%}]}`

func TestExplainSaysWhatTimeSignalsAndSharesDo(t *testing.T) {
	env := descriptors.Env{Now: time.Date(2030, 3, 29, 12, 0, 0, 0, time.UTC), Factors: adaptive.Factors{{Domain: "d", Name: "cpu"}: 0.5}}
	e, err := explain.Check(load(t, adapting), *policytest.Check("ip=a priority=low"), env)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"it is Fri 2030-03-29 12:00, and the rule is for Sat in UTC", "it is for regular callers",
		"down to 10% while cpu is above 0.8, share 70%; signals make the count 50; this request must leave 15 of 50 for others",
	} {
		if !strings.Contains(e.String(), want) {
			t.Errorf("want %q in\n%s", want, e)
		}
	}
}
