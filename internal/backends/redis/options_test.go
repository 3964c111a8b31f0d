package redis_test

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/tlsfiles"
)

// oddPassword has everything that means something in a URL.
const oddPassword = `hunter2 @:/?#&=+%é`

func wantRejected(t *testing.T, options redis.Options, want string) {
	t.Helper()
	store, err := redis.New(t.Context(), setup{Options: options}.options(), zap.NewNop())
	if err == nil {
		store.Close()
	}
	if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
		t.Errorf("%s in mode %s: got %q, want %q and no password", options.URL, options.Mode, text, want)
	}
}

func TestWrongModeIsNamed(t *testing.T) {
	t.Parallel()
	group := testenv.Sentinel(t)
	servers := map[redis.Mode]string{
		redis.Standalone: group.Primary.URL, redis.Sentinel: group.Sentinel.URL,
		redis.Cluster: testenv.Redis(t, "--cluster-enabled", "yes").URL,
	}
	for actual, url := range servers {
		for given := range servers {
			options := redis.Options{URL: url, Mode: given}
			if given == redis.Sentinel {
				options.URL += "?master_name=" + group.Name
			}
			if given != actual {
				wantRejected(t, options, "needs --redis-mode "+string(actual))
			}
		}
	}
	wantRejected(t, redis.Options{URL: group.URL}, "not a URL for --redis-mode standalone")
}

func TestMistakesInOptionsAreNamedWithoutThePassword(t *testing.T) {
	t.Parallel()
	addr := testenv.Redis(t, "--requirepass", "right").Addr
	wantRejected(t, redis.Options{URL: "redis://" + addr}, "password")
	wantRejected(t, redis.Options{URL: "redis://:hunter2@" + addr}, "password")
	wantRejected(t, redis.Options{URL: "redis://" + addr, PasswordFile: t.TempDir() + "/absent"}, "--redis-password-file")
	wantRejected(t, redis.Options{URL: "redis://" + addr, Prefix: "{a}"}, "--redis-prefix")
	for _, mode := range []redis.Mode{redis.Standalone, redis.Sentinel, redis.Cluster} {
		for _, password := range []string{oddPassword, "hunter2%zz", "1/hunter2", "1?hunter2", "1#hunter2", "hunter2\n"} {
			wantRejected(t, redis.Options{URL: "redis://:" + password + "@" + addr, Mode: mode}, "percent-encoded")
		}
	}
	wantRejected(t, redis.Options{URL: "redis://" + addr + "?master_name=a&password=1#hunter2", Mode: redis.Sentinel}, "percent-encoded")
}

func TestPasswordThatTurnsOutWrongLaterIsNamed(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t, "--requirepass", "right")
	server.Kill()
	r := at("redis://:hunter2@" + server.Addr).start(t)
	r.awaitBreaker()
	server.Restart()
	r.awaitLog("password or user name is missing or wrong")
}

func TestOddPasswordWorksInEveryMode(t *testing.T) {
	t.Parallel()
	group := testenv.Sentinel(t, "--requirepass", oddPassword)
	node := testenv.Cluster(t, 2, 0, "--requirepass", oddPassword).Primaries[0]
	login := "redis://" + url.UserPassword("", oddPassword).String() + "@"
	file := testenv.WriteFile(t, "password", "\ufeff"+oddPassword+"\r\n")
	for i, options := range []redis.Options{
		{URL: login + group.Primary.Addr},
		{URL: login + node.Addr, Mode: redis.Cluster},
		{URL: group.URL + "&password=" + url.QueryEscape(oddPassword), Mode: redis.Sentinel},
		{URL: group.Primary.URL, PasswordFile: file},
		{URL: node.URL, Mode: redis.Cluster, PasswordFile: file},
		{URL: group.URL, Mode: redis.Sentinel, PasswordFile: file},
	} {
		setup{Options: options}.start(t).takes(fmt.Sprint("user=", i), "allowed allowed allowed refused")
	}
}

func TestUserOfTheManualNeedsNothingElse(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(testenv.RepoPath(t, "docs/failure.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, rules, _ := strings.Cut(string(manual), "ACL SETUSER")
	rules, _, _ = strings.Cut(rules, "\n")
	command := []any{"ACL", "SETUSER"}
	for rule := range strings.FieldsSeq(rules) {
		command = append(command, rule)
	}
	node := testenv.Cluster(t, 1, 0, "--requirepass", "admin").Primaries[0]
	node.Do(command...)
	r := setup{limits: hierarchy(), Options: redis.Options{
		URL: node.URL, Mode: redis.Cluster, Username: "rlsd", PasswordFile: testenv.WriteFile(t, "password", "PASSWORD"),
	}}.start(t)
	for _, o := range placeOrgs(r, nil) {
		r.takes(o.attributes+" user=a", "allowed allowed allowed refused")
	}
	_, _, writeErr := r.store.WriteBoard(t.Context(), "", map[string]string{"set": "1", "removed": ""})
	if _, err := r.store.ReadBoard(t.Context(), "0-earlier"); err != nil || writeErr != nil {
		t.Errorf("writing the board: %v; reading it: %v", writeErr, err)
	}
	if denied, _ := node.Do("ACL", "LOG").([]any); len(denied) > 0 {
		t.Errorf("Redis denied %v", denied)
	}
}

func TestRotatedPasswordFileIsReadForNewConnections(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	server.Do("ACL", "SETUSER", "rlsd", "on", ">first", "~*", "+@all")
	file := testenv.WriteFile(t, "password", "first\n")
	r := setup{Options: redis.Options{URL: server.URL, Username: "rlsd", PasswordFile: file}}.start(t)
	r.takes("user=a", "allowed")

	server.Do("ACL", "SETUSER", "rlsd", "<first", ">second")
	r.takes("user=a", "allowed")
	server.Do("CLIENT", "KILL", "USER", "rlsd")
	r.awaitBreaker()
	r.awaitLog("--redis-password-file")
	if err := os.WriteFile(file, []byte("second\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.awaitUsed("user=a", 2)
}

func TestPrefixesKeepDeploymentsApart(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	for _, prefix := range []string{"blue:", "green:"} {
		setup{Options: redis.Options{URL: server.URL, Prefix: prefix}}.start(t).takes("user=a", "allowed allowed allowed refused")
		if keys, _ := server.Do("KEYS", prefix+"*").([]any); len(keys) != 1 {
			t.Errorf("the keys under %s are %v, want one", prefix, keys)
		}
	}
}

func TestTLSNeedsTheGivenAuthorityAndFollowsItsFiles(t *testing.T) {
	t.Parallel()
	right, wrong := testenv.NewCerts(t), testenv.NewCerts(t)
	cluster := testenv.ClusterTLS(t, right, 2, 0)
	start := func(paths tlsfiles.Paths) *replica {
		files, err := tlsfiles.Open(paths, zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		return setup{Options: redis.Options{URL: cluster.Primaries[0].URL, Mode: redis.Cluster, TLS: files.Client}}.start(t)
	}
	trusted := start(tlsfiles.Paths{CA: right.CA, Cert: right.ClientCert, Key: right.ClientKey})
	for i := range 8 { // on both nodes
		trusted.takes(fmt.Sprint("user=", i), "allowed")
	}
	start(tlsfiles.Paths{CA: right.CA}).takes("user=0", "~allowed")

	mistaken := start(tlsfiles.Paths{CA: wrong.CA, Cert: wrong.ClientCert, Key: wrong.ClientKey})
	if why := mistaken.awaitBreaker(); !strings.Contains(why, "unknown authority") {
		t.Errorf("with another authority: %s", why)
	}
	wrong.ReplaceWith(t, right)
	for i := range 8 {
		mistaken.awaitUsed(fmt.Sprint("user=", i), 1)
	}
}
