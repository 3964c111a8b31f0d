package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	rlsdv1 "github.com/rlsd/rlsd/api/rlsd/v1"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/backends/statefile"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/reason"
	"github.com/rlsd/rlsd/internal/sources"
	"github.com/rlsd/rlsd/internal/testenv"
)

const forgetWarning = "a restart will forget"

// stateLimits has sliding logs, so that no test sees the end of a window.
func stateLimits(t *testing.T) string {
	t.Helper()
	return testenv.WriteFile(t, "limits.yaml", `
domain: api
limits:
  - {name: quota, per: [org], rate: 100/30d, algorithm: sliding_log}
  - {name: short, per: [user], rate: 100/30m, algorithm: sliding_log}
  - {name: login, per: [ip], rate: 1/30m, algorithm: sliding_log, ban: 1h}
`)
}

// wantTake takes once for an attribute, and expects the rest of the limit or the reason for refusal.
func wantTake(t *testing.T, server *testenv.RLSDServer, attribute, want string) {
	t.Helper()
	key, value, _ := strings.Cut(attribute, "=")
	request := &rlsdv1.CheckRequest{Domain: "api", Attributes: map[string]string{key: value}}
	answer, err := rlsdv1.NewRateLimiterClient(dialNative(t, server.GRPC)).Check(t.Context(), request)
	must(t, err)
	got := answer.GetReason().String()
	if answer.GetAllowed() {
		got = fmt.Sprint(answer.GetLimits()[0].GetRemaining(), " left")
	}
	if got != want {
		t.Errorf("%s: got %s, want %s", attribute, got, want)
	}
}

func operate(t *testing.T, server *testenv.RLSDServer, command string) string {
	t.Helper()
	return shell(t, fmt.Sprintf("%q %s --admin %s", testenv.RLSDBinary(t), command, server.Admin))
}

func stopCleanly(t *testing.T, server *testenv.RLSDServer) {
	t.Helper()
	server.Signal(syscall.SIGINT)
	if code := server.Wait(); code != 0 {
		t.Fatalf("exit status %d, want 0", code)
	}
}

func wantMetric(t *testing.T, server *testenv.RLSDServer, line string) {
	t.Helper()
	metrics, err := fetchAs("", "http://"+server.HTTP+"/metrics")
	must(t, err)
	if !strings.Contains(metrics, "\n"+line+"\n") {
		t.Errorf("the metrics lack %q", line)
	}
}

func TestStateOutlivesARestart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stop      func(*testing.T, *testenv.RLSDServer)
		wantShort string
	}{
		"a clean stop": {stop: stopCleanly, wantShort: "98 left"},
		"kill -9": {wantShort: "99 left", stop: func(_ *testing.T, server *testenv.RLSDServer) {
			time.Sleep(2 * time.Second) // what is older than this must be on disk
			server.Kill()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.RLSD(t, stateLimits(t))
			operate(t, server, "ban api org=evil")
			operate(t, server, "ban api org=pardoned")
			operate(t, server, "unban api org=pardoned")
			operate(t, server, "override api org=globex --limit quota --count 777")
			wantTake(t, server, "org=acme", "99 left")
			wantTake(t, server, "user=ann", "99 left")
			wantTake(t, server, "ip=192.0.2.1", "0 left")
			wantTake(t, server, "ip=192.0.2.1", "REASON_BAN")

			c.stop(t, server)
			server.Restart()
			wantTake(t, server, "org=evil", "REASON_BAN")
			wantTake(t, server, "org=pardoned", "99 left")
			wantTake(t, server, "org=globex", "776 left")
			wantTake(t, server, "org=acme", "98 left")
			wantTake(t, server, "user=ann", c.wantShort)
			wantTake(t, server, "ip=192.0.2.1", "REASON_BAN")
			wantMetric(t, server, "rlsd_state_unsaved 0")
		})
	}
}

func TestStateNoneWritesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := testenv.RLSDConfig{Limits: stateLimits(t), Args: []string{"--state=none"}, Env: []string{"XDG_STATE_HOME=" + dir}}.Start(t)
	wantTake(t, server, "org=acme", "99 left")
	stopCleanly(t, server)
	server.Restart()
	wantTake(t, server, "org=acme", "99 left")
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("the state directory has %v, %v", files, err)
	}
}

func TestStateByDefaultIsOneFileForEachSourceOfLimits(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	env := []string{"HOME=" + home, "XDG_STATE_HOME="}
	limits := stateLimits(t)
	for _, config := range []testenv.RLSDConfig{
		{Env: env, Limits: limits},
		{Env: env, Limits: stateLimits(t)},
		{Env: env, Args: []string{"--xds", testenv.FreeAddr(t)}},
	} {
		config.Launch(t).AwaitLog(`"saving state","file":"` + filepath.Join(home, ".local/state/rlsd"))
	}

	second := testenv.RLSDConfig{Env: env, Limits: limits}.Start(t)
	wantTake(t, second, "org=acme", "99 left")
	wantMetric(t, second, "rlsd_state_unsaved 1")
	if log := second.Log(); strings.Count(log, forgetWarning) != 1 || !strings.Contains(log, "another process is using it") {
		t.Errorf("a second server on the same limits should warn once:\n%s", log)
	}
}

func TestStateWithNoUsableHomeIsAWarning(t *testing.T) {
	t.Parallel()
	for _, home := range []string{"", testenv.WriteFile(t, "not-a-directory", "")} {
		server := testenv.RLSDConfig{Limits: stateLimits(t), Env: []string{"HOME=" + home, "XDG_STATE_HOME="}}.Start(t)
		wantTake(t, server, "org=acme", "99 left")
		server.AwaitLog(forgetWarning)
	}
}

func TestStateThatIsNamedAndUnusableIsAnError(t *testing.T) {
	t.Parallel()
	limits := stateLimits(t)
	inUse := filepath.Join(t.TempDir(), "state.db")
	testenv.RLSD(t, limits, "--state", inUse)
	torn := testenv.WriteFile(t, "torn.db", string(stateFixture(t)[:10_000]))

	for want, args := range map[string][]string{
		"another process is using it":       {"--state", inUse},
		"it is damaged":                     {"--state", torn},
		"it is not an rlsd state file":      {"--state", limits},
		"it is not a regular file":          {"--state", t.TempDir()},
		"no such file or directory":         {"--state", filepath.Join(t.TempDir(), "missing/state.db")},
		"only for a server without --redis": {"--state", inUse, "--redis", testenv.Redis(t).URL},
	} {
		server := testenv.RLSDConfig{Limits: limits, Args: args}.Launch(t)
		if code := server.Wait(); code != 1 || !regexp.MustCompile("rlsd: --state .*"+want).MatchString(server.Log()) {
			t.Errorf("exit status %d, want 1 and %q:\n%s", code, want, server.Log())
		}
	}
}

func TestStateThatIsTornAtTheDefaultPathIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	server := testenv.RLSD(t, stateLimits(t))
	stopCleanly(t, server)
	path := regexp.MustCompile(`"file":"(.*?)"`).FindStringSubmatch(server.Log())[1]
	torn := stateFixture(t)[:10_000]
	must(t, os.WriteFile(path, torn, 0o600))

	server.Restart()
	server.AwaitLog(path + ": it is damaged")
	wantTake(t, server, "org=acme", "99 left")
	stopCleanly(t, server)
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, torn) {
		t.Errorf("the file has changed (%v)", err)
	}
}

func TestEvictionsAreCountedAndLogged(t *testing.T) {
	t.Parallel()
	server := testenv.RLSD(t, stateLimits(t), "--max-counters", "20")
	wantTake(t, server, "org=acme", "99 left")
	for user := range 30 {
		wantTake(t, server, fmt.Sprint("user=", user), "99 left")
	}
	wantTake(t, server, "org=acme", "98 left")
	server.AwaitLog("counters were evicted")
	wantMetric(t, server, `rlsd_memory_evictions_total{kind="short"} 21`) // a log weighs two
	wantMetric(t, server, `rlsd_memory_evictions_total{kind="long"} 0`)
	wantMetric(t, server, `rlsd_memory_evictions_total{kind="longest"} 0`)
}

func stateFixture(t *testing.T) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/format1/state.db")
	must(t, err)
	return data
}

// The file is that of eight requests by one user, five seconds apart and with a restart halfway,
// two by another, which led to a ban, and an operator's ban and override.
func TestStateFileOfFormat1Opens(t *testing.T) {
	t.Parallel()
	file, err := statefile.Open(testenv.WriteFile(t, "state.db", string(stateFixture(t))))
	must(t, err)
	store := memory.New(100, func() time.Time { return format1Time })
	saver, err := file.Keep(store, zap.NewNop())
	must(t, err)
	must(t, saver.Stop())
	must(t, file.Close())

	policy, err := (&sources.Files{Path: "testdata/format1"}).Load()
	must(t, err)
	decider := decision.New(store, decision.Options{})
	decider.SetPolicy(policy)
	remaining := map[string]int64{}
	for name, s := range storedCounters(t, decider, "ann") {
		remaining[name] = s.Remaining
	}
	if diff := cmp.Diff(map[string]int64{
		"tree": 92, "fixed": 92, "short": 92, "sliding": 92, "log": 92, "bucket": 91, "queue": 92, "trial": 92, "tokens": 5e9,
	}, remaining); diff != "" {
		t.Error(diff)
	}
	if ban := storedCounters(t, decider, "guesser")["banned"]; ban.Reason != reason.Banned || ban.RetryAfter != time.Hour-10*time.Second {
		t.Errorf("the ban reads %+v", ban)
	}

	server := testenv.RLSD(t, testenv.RepoPath(t, "e2e/testdata/format1"), "--state", testenv.WriteFile(t, "state.db", string(stateFixture(t))))
	for command, want := range map[string]string{
		"ban --list":      `stored +ip=198.51.100.0/24 +banned +until 2052-01-0`,
		"override --list": `stored +org=globex +fixed: count 777 +until removed`,
	} {
		if got := operate(t, server, command); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
