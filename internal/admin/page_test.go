package admin_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/testenv"
)

// render returns the markup of a page once Chromium has run its scripts.
func render(t *testing.T, address string) string {
	t.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--user-data-dir=" + t.TempDir(),
		"--virtual-time-budget=2500", "--dump-dom", address,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	command := exec.CommandContext(ctx, testenv.Program(t, "chromium"), args...)
	command.Stderr = &log
	markup, err := command.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	return string(markup)
}

// section returns the text under a heading.
func section(markup, heading string) string {
	_, rest, _ := strings.Cut(markup, "<h2>"+heading)
	rest, _, _ = strings.Cut(rest, "</section>")
	return strings.Join(strings.Fields(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(rest, " "))), " ")
}

func TestThePageSaysWhoIsLimitedAndShowsValuesAsText(t *testing.T) {
	const hostile = "<script>document.title='ran'</script>"
	file := limits + "- {name: org, per: [org], rate: 9/1h}\n" // hidden by the first
	r := replica{testenv.RLSD(t, testenv.WriteFile(t, "limits.yaml", file)), t}
	r.take("org", hostile, "", "", "org", "org", "org")
	r.take(hostile, "secret", "")
	r.run(0, "ban api user="+strings.ReplaceAll(hostile, "=", ":"))
	time.Sleep(time.Second) // the chart is of whole seconds

	markup := render(t, "http://"+r.Admin+"/#domain=api&attributes="+url.QueryEscape("org="+hostile))
	for heading, wants := range map[string][]string{
		"Requests a second":  {"this replica alone", "api / org", "api / trial"},
		"Refused most":       {"org=" + hostile + " api / org 3"},
		"Shadow limits":      {"org=" + hostile + " api / trial 4"},
		"Explain a request":  {"org 2/1h sliding_log 2 0", "Logged as org=" + hostile, "login per needs ip"},
		"Bans and overrides": {"user=<script>", "banned"},
		"Matched nothing":    {hostile + "=#"},
		"Store":              {"counters in memory"},
		"Policy":             {`plan is "none" deny`, "limits.yaml:12: "},
	} {
		for _, want := range wants {
			if got := section(markup, heading); !strings.Contains(got, want) {
				t.Errorf("%q lacks %q: %s", heading, want, got)
			}
		}
	}
	if strings.Contains(markup, "<script>") || strings.Contains(markup, "secret") || !strings.Contains(markup, "<title>rlsd</title>") {
		t.Errorf("a value has become markup, or is shown outside log_values:\n%s", markup)
	}
}

func TestThePageSaysWhenRedisIsFullOrMayEvict(t *testing.T) {
	redis := testenv.Redis(t, "--maxmemory", "1", "--maxmemory-policy", "volatile-lru")
	r := replica{testenv.RLSD(t, testenv.WriteFile(t, "limits.yaml", limits), "--redis", redis.URL, "--redis-timeout", "30s"), t}
	r.take("org", "acme", "")
	r.AwaitLog("deciding without Redis")

	testenv.Eventually(t, func() error {
		markup := render(t, "http://"+r.Admin)
		if got := section(markup, "Store"); !strings.Contains(got, "volatile-lru can lose counters") {
			t.Fatalf("no warning of eviction in: %s", got)
		}
		if got := section(markup, "Requests a second"); !strings.Contains(got, "Redis is full") {
			r.take("org", rand.Text(), "") // the outage may have ended before the browser started
			return fmt.Errorf("no word of the outage in: %s", got)
		}
		return nil
	})
}

func TestAnotherPageInTheBrowserCanNeitherReadNorChange(t *testing.T) {
	r := start(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<body><script type="module">
			const body = '{"domain": "api", "attributes": {"org": "acme"}, "for": "1h"}';
			await fetch("http://%s/api/ban", {method: "POST", mode: "no-cors", body}).catch(() => {});
			document.body.textContent = await fetch("http://%[1]s/api/status").then(r => r.text(), () => "unreadable");
		</script>`, r.Admin)
	}))
	defer other.Close()
	if markup := render(t, other.URL); !strings.Contains(markup, "<body>unreadable</body>") {
		t.Errorf("the other page has become %s", markup)
	}
	r.take("org", "acme", "")
}
