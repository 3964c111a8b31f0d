package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/testenv"
)

const adjustedLimits = `{domain: d, limits: [{name: users, per: [user], rate: 100/month}]}`

// adjust runs an operator's command, which must succeed, and returns its output.
func adjust(t *testing.T, rlsd *testenv.RLSDServer, command string) string {
	t.Helper()
	return shell(t, fmt.Sprintf("%q %s --admin %s", testenv.RLSDBinary(t), command, rlsd.Admin))
}

// awaitAdjustments waits until a replica's bans and overrides mention all of present, and not absent.
func awaitAdjustments(t *testing.T, rlsd *testenv.RLSDServer, absent string, present ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		listed := adjust(t, rlsd, "ban --list") + adjust(t, rlsd, "override --list")
		for _, text := range present {
			if !strings.Contains(listed, text) {
				return fmt.Errorf("%q is not in:\n%s", text, listed)
			}
		}
		if strings.Contains(listed, absent) {
			return fmt.Errorf("%q is in:\n%s", absent, listed)
		}
		return nil
	})
}

func TestThreeReplicasKeepTheirAdjustmentsThroughAnOlderSnapshot(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	limits := testenv.WriteFile(t, "limits.yaml", adjustedLimits)
	start := func() *testenv.RLSDServer {
		return testenv.RLSD(t, limits, "--redis", server.URL, "--redis-timeout", "30s")
	}
	replicas := []*testenv.RLSDServer{start(), start(), start()}
	adjust(t, replicas[0], "ban d user=lifted --for 1h")
	server.Do("SAVE")
	adjust(t, replicas[1], "unban d user=lifted")
	adjust(t, replicas[2], "ban d user=newer --for 1h")
	adjust(t, replicas[0], "override d user=raised --limit users --count 500")

	server.Kill()
	server.Restart()
	for _, rlsd := range append(replicas, start()) {
		awaitAdjustments(t, rlsd, "lifted", "newer", "raised")
	}
	if logs := replicas[0].Log() + replicas[1].Log() + replicas[2].Log(); !strings.Contains(logs, "the store has lost changes") {
		t.Errorf("no replica logged the loss:\n%s", logs)
	}
}

func TestAFullRedisTakesAnOperatorsCommands(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	limits := testenv.WriteFile(t, "limits.yaml", adjustedLimits)
	server.Do("CONFIG", "SET", "maxmemory", 1)
	first := testenv.RLSD(t, limits, "--redis", server.URL, "--redis-timeout", "30s")
	second := testenv.RLSD(t, limits, "--redis", server.URL, "--redis-timeout", "30s")
	response, err := http.Post("http://"+first.HTTP+"/v1/check", "application/json", strings.NewReader(`{"domain": "d", "attributes": {"user": "lifted"}}`))
	must(t, err)
	must(t, response.Body.Close())

	adjust(t, first, "ban d user=lifted --for 1h")
	adjust(t, first, "ban d user=kept --for 1h")
	adjust(t, first, "override d user=raised --limit users --count 500")
	adjust(t, first, "unban d user=lifted")
	awaitAdjustments(t, second, "lifted", "kept", "raised")
}

func TestTheDropInOpensItsPortsBesideAFrozenRedis(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"single", "cluster"} {
		p, server := podWithConfigMap(t), testenv.Redis(t)
		server.Freeze()
		// The start is given far less time than this, so a single wait for Redis would fail it.
		p.start(t, withBothSet("REDIS_URL="+server.Addr, "REDIS_TYPE="+kind, "REDIS_TIMEOUT=1h")...)
		server.Thaw()
	}
}

// The state is that of testdata/format1 after its ban was lifted, its override was changed and
// another ban was set.
func TestStampsAndTheLogOfFormat1Open(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	restore(t, server, "testdata/format1-stamps")
	store, err := redis.New(t.Context(), redis.Options{URL: server.URL, Mode: redis.Standalone, Prefix: redis.DefaultPrefix, Timeout: time.Minute}, zap.NewNop())
	must(t, err)
	t.Cleanup(store.Close)
	const versionOfFormat1 = "NKAA66EGGZ5HNUDHPEO3LU6MW4"
	if update, err := store.ReadBoard(t.Context(), versionOfFormat1); err != nil || update.Whole || len(update.Fields) != 8 {
		t.Errorf("the log gives %+v and %v, want four entries with their stamps", update, err)
	}

	start := func() *testenv.RLSDServer {
		return testenv.RLSD(t, testenv.RepoPath(t, "e2e/testdata/format1"), "--redis", server.URL, "--redis-timeout", "30s")
	}
	first := start()
	awaitAdjustments(t, first, "198.51.100.0", "mallory", "count 888")
	first.Freeze()
	server.Do("FLUSHALL")
	restore(t, server, "testdata/format1")
	first.Thaw()
	first.AwaitLog("the store has lost changes")
	awaitAdjustments(t, start(), "198.51.100.0", "mallory", "count 888")
}
