package telemetry_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rlsd/rlsd/internal/testenv"
)

func readRepoFile(t *testing.T, name string) string {
	text, err := os.ReadFile(testenv.RepoPath(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// fetch returns the body of a reply to a GET or, given a body, to a POST.
func fetch(t *testing.T, address, body string, header http.Header) string {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}}
	for name := range header {
		request.Header.Set(name, header.Get(name))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.Command(testenv.Program(t, "promtool"), args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestEveryAlertFiresWhenItShouldAndNotBefore(t *testing.T) {
	promtool(t, "", "test", "rules", testenv.RepoPath(t, "deploy/monitoring/alerts_test.yaml"))
	tests := readRepoFile(t, "deploy/monitoring/alerts_test.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readRepoFile(t, "deploy/monitoring/alerts.yaml"), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n") {
			t.Errorf("%s has no test", alert[1])
		}
	}
}

func TestPrometheusAnswersEveryQueryOfTheDashboard(t *testing.T) {
	metrics, web := testenv.FreeAddr(t), testenv.FreeAddr(t)
	server := testenv.RLSD(t, testenv.WriteFile(t, "limits.yaml", limits),
		"--redis", testenv.Redis(t).URL, "--redis-timeout", "30s", "--metrics", metrics)
	// Envoy has counters of failed calls only once one has failed, so this one has no rlsd to ask.
	envoy := testenv.Envoy(t, testenv.FreeAddr(t))
	fetch(t, envoy.URL, "", nil)
	config := fmt.Sprintf(`scrape_configs:
  - {job_name: rlsd, scrape_interval: 1s, static_configs: [{targets: [%q]}]}
  - {job_name: envoy, scrape_interval: 1s, static_configs: [{targets: [%q]}], metrics_path: /stats/prometheus}
`, metrics, envoy.Admin)
	testenv.Start(t, testenv.Command{
		Path:  testenv.Program(t, "prometheus"),
		Args:  []string{"--config.file", testenv.WriteFile(t, "prometheus.yaml", config), "--web.listen-address", web, "--storage.tsdb.path", t.TempDir()},
		Ready: testenv.AnswersOK("http://" + web + "/-/ready"),
	})

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(readRepoFile(t, "deploy/monitoring/dashboard.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	variables, queries := strings.NewReplacer("$job", "rlsd", "$domain", "api", "$__rate_interval", "1m"), 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries++
			testenv.Eventually(t, func() error {
				fetch(t, "http://"+server.HTTP+"/v1/check", `{"domain": "api", "attributes": {"org": "o", "user": "u"}}`, nil)
				answer := fetch(t, "http://"+web+"/api/v1/query?query="+url.QueryEscape(variables.Replace(target.Expr)), "", nil)
				if !strings.Contains(answer, `"value":[`) || strings.Contains(answer, `"NaN"`) {
					return fmt.Errorf("%s gives %s", target.Expr, answer)
				}
				return nil
			})
		}
	}
	t.Logf("%d queries", queries)
	if queries == 0 {
		t.Error("the dashboard has no queries")
	}

	exposed := fetch(t, "http://"+server.HTTP+"/metrics", "", nil)
	promtool(t, exposed, "check", "metrics")
	withoutRedis := fetch(t, "http://"+testenv.RLSD(t, testenv.WriteFile(t, "limits.yaml", limits)).HTTP+"/metrics", "", nil)
	promtool(t, withoutRedis, "check", "metrics")
	exposed += withoutRedis
	scraped := exposed + fetch(t, "http://"+envoy.Admin+"/stats/prometheus", "", nil)
	for _, name := range regexp.MustCompile(`(rlsd|envoy)_\w+`).FindAllString(readRepoFile(t, "deploy/monitoring/alerts.yaml"), -1) {
		if !regexp.MustCompile(`\n` + name + `\b`).MatchString(scraped) {
			t.Errorf("an alert uses %s, which neither rlsd nor Envoy exposes", name)
		}
	}
	manual := readRepoFile(t, "docs/operating.md")
	for _, name := range regexp.MustCompile(`# TYPE rlsd_(\w+)`).FindAllStringSubmatch(exposed, -1) {
		if !strings.Contains(manual, "`"+name[1]+"`") {
			t.Errorf("docs/operating.md lacks %s", name[1])
		}
	}
}
