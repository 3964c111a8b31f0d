package sources_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/sources"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/testenv/xdstest"
)

type xdsUpdate struct {
	policy *descriptors.Policy
	err    error
}

func watchXDS(t *testing.T, x *sources.XDS, log *zap.Logger) <-chan xdsUpdate {
	updates := make(chan xdsUpdate, 100)
	var watching sync.WaitGroup
	watching.Go(func() {
		x.Watch(t.Context(), log, func(policy *descriptors.Policy, err error) { updates <- xdsUpdate{policy: policy, err: err} })
	})
	t.Cleanup(watching.Wait)
	return updates
}

func xdsConfig(name, key string) string {
	return fmt.Sprintf(`{"name": %q, "domain": "d", "descriptors": [{"key": %q, "rate_limit": {"unit": "WEEK"}}]}`, name, key)
}

func TestXDSKeepsEveryFieldAsItWasSent(t *testing.T) {
	server := xdstest.Start(t, "n", nil)
	updates := watchXDS(t, &sources.XDS{Addr: server.Addr, Node: "n", Metadata: map[string]string{"zone": "a"}}, zap.NewNop())
	server.Set("1", `{"domain": "null", "descriptors": [
		{"key": "007", "value": " a: #b\n\t\u0085\u00a0“c”", "shadow_mode": true, "quota_mode": true, "detailed_metric": true,
		 "metadata": {"text": "yes", "number": 1.5}, "rate_limit": {"unit": "MONTH", "name": "~", "replaces": [{"name": "1.0"}]}},
		{"key": "free", "rate_limit": {"unlimited": true}}]}`)
	if ack := server.AwaitACK("1"); ack.GetNode().GetMetadata().AsMap()["zone"] != "a" {
		t.Errorf("the node is %v, want its metadata", ack.GetNode())
	}
	policy := (<-updates).policy
	r := policy.Rules()[0]
	got := fmt.Sprintf("%s %s %+q %v %v %v %#v %#v %v %s %v", r.Domain, r.Node.Key, r.Node.Value, r.Shadow, r.Quota, r.Node.DetailedMetric,
		r.Metadata["text"], r.Metadata["number"], r.Rate.Unit == descriptors.Month, r.Name, r.Replaces)
	if want := `null 007 " a: #b\n\t\u0085\u00a0\u201cc\u201d" true true true "yes" 1.5 true ~ [1.0]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !policy.Rules()[1].Unlimited || len(policy.Warnings()) > 0 {
		t.Errorf("got %+v and the warnings %v, want it unlimited and none", policy.Rules()[1], policy.Warnings())
	}
}

func TestXDSTakesNewLimitsUnderAnOldVersionFromARestartedServer(t *testing.T) {
	server := xdstest.Start(t, "n", nil)
	updates := watchXDS(t, &sources.XDS{Addr: server.Addr, Node: "n"}, zap.NewNop())
	for _, key := range []string{"before", "after"} {
		server.Set("1", xdsConfig("a", key))
		server.AwaitACK("1")
		if got := (<-updates).policy.Rules()[0].Name; got != key {
			t.Fatalf("the rule is %s, want %s", got, key)
		}
		server.Restart()
	}
}

func TestXDSRejectsARepeatedDomainUnlessItMerges(t *testing.T) {
	for _, merge := range []bool{false, true} {
		server := xdstest.Start(t, "n", nil)
		updates := watchXDS(t, &sources.XDS{Addr: server.Addr, Node: "n", Settings: limitfile.Settings{MergeDomains: merge}}, zap.NewNop())
		server.Set("1", xdsConfig("b", "second"), xdsConfig("a", "first"))
		if merge {
			server.AwaitACK("1")
			if rules := (<-updates).policy.Rules(); len(rules) != 2 || rules[0].Name != "first" {
				t.Errorf("got %v, want both rules in the order of their resources' names", rules)
			}
			continue
		}
		nack := server.AwaitNACK()
		if u := <-updates; u.policy != nil || nack.GetVersionInfo() != "" || !strings.Contains(u.err.Error(), "already defined") {
			t.Errorf("got %v and the NACK %v", u, nack)
		}
	}
}

func TestXDSRefusesAServerOfAnotherName(t *testing.T) {
	certs := testenv.NewCerts(t)
	server := xdstest.Start(t, "n", certs)
	core, logs := observer.New(zap.WarnLevel)
	watchXDS(t, &sources.XDS{Addr: server.Addr, Node: "n", ServerName: "other.example", TLS: func(config *tls.Config) {
		config.RootCAs, config.Certificates = certs.ClientConfig().RootCAs, certs.ClientConfig().Certificates
	}}, zap.New(core))
	testenv.Eventually(t, func() error {
		if text := fmt.Sprint(logs.All()); !strings.Contains(text, "not other.example") {
			return fmt.Errorf("the log does not name the cause: %s", text)
		}
		return nil
	})
}

func TestXDSRefusesWhatIsPastItsBoundsAndTakesTheNextUpdate(t *testing.T) {
	const scale = 0.001
	withDescriptors := func(n int, descriptor string) string {
		return `{"domain": "d", "descriptors": [` + strings.Repeat(descriptor+",", n-1) + descriptor + "]}"
	}
	for want, config := range map[string]string{
		"an xDS update may be at most 0.004 MiB":             withDescriptors(1, `{"key": "`+strings.Repeat("k", 5000)+`"}`),
		"an xDS resource may have at most 200 descriptors":   withDescriptors(101, `{"descriptors": [{}]}`),
		"as a file: limit files may total at most 0.008 MiB": withDescriptors(1, `{"key": "`+strings.Repeat(`\u0001`, 2000)+`"}`),
	} {
		server := xdstest.Start(t, "n", nil)
		updates := watchXDS(t, &sources.XDS{Addr: server.Addr, Node: "n", Scale: scale}, zap.NewNop())
		server.Set("1", config)
		if u := <-updates; u.err == nil || !strings.Contains(u.err.Error(), want) || !strings.Contains(u.err.Error(), "--limits-scale") {
			t.Errorf("got %v, want %q, with the flag", u.err, want)
		}
		server.Set("2", xdsConfig("a", "small"))
		server.AwaitACK("2")
	}
}
