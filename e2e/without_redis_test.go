package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/rlsd/rlsd/internal/testenv"
)

// keepAsking sends Envoy's calls for new values of key, from two callers, until the test ends.
func keepAsking(t *testing.T, addr, domain, key string, deadline time.Duration) {
	t.Helper()
	envoy := rlsv3.NewRateLimitServiceClient(dialNative(t, addr))
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for caller := range 2 {
		callers.Go(func() {
			for i := 0; t.Context().Err() == nil; i++ {
				entries := []*commonv3.RateLimitDescriptor_Entry{{Key: key, Value: fmt.Sprint(caller, "-", i)}}
				ctx, cancel := context.WithTimeout(t.Context(), deadline)
				_, _ = envoy.ShouldRateLimit(ctx, &rlsv3.RateLimitRequest{Domain: domain, Descriptors: []*commonv3.RateLimitDescriptor{{Entries: entries}}})
				cancel()
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
}

func readMetrics(t *testing.T, addr string) []byte {
	t.Helper()
	response, err := http.Get("http://" + addr + "/metrics")
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return text
}

func TestReplicaSaysWhyItDecidesWithoutRedis(t *testing.T) {
	t.Parallel()
	freeze := func(s *testenv.RedisServer) { s.Freeze() }
	for cause, c := range map[string]struct {
		fault    func(*testenv.RedisServer)
		deadline time.Duration
		args     []string
	}{
		"away":       {fault: func(s *testenv.RedisServer) { s.Kill() }, deadline: time.Minute},
		"full":       {fault: func(s *testenv.RedisServer) { s.Do("CONFIG", "SET", "maxmemory", 1) }, deadline: time.Minute},
		"slow":       {fault: freeze, deadline: 200 * time.Millisecond},
		"overloaded": {fault: freeze, deadline: time.Minute, args: []string{"--max-in-flight", "1"}},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			redis := testenv.Redis(t)
			server := serveNative(t, append(c.args, "--redis", redis.URL, "--redis-timeout", "1m")...)
			c.fault(redis)
			keepAsking(t, server.GRPC, "api", "user", c.deadline)

			server.AwaitLog(`"msg":"deciding without Redis","cause":"` + cause + `"`)
			awaitPage(t, server.Admin+"/api/status", http.StatusOK, `"cause":"`+cause+`"`)
			if metrics := readMetrics(t, server.HTTP); !regexp.MustCompile(`without_redis_total{cause="` + cause + `"} [1-9]`).Match(metrics) {
				t.Errorf("nothing is counted as %s in:\n%s", cause, metrics)
			}
		})
	}
}

func TestDropInSaysWhyItsCallsFail(t *testing.T) {
	t.Parallel()
	p, redis := podWithConfigMap(t), testenv.Redis(t)
	p.start(t, withBothSet("REDIS_URL="+redis.Addr)...)
	redis.Freeze()
	keepAsking(t, p.grpc, "ratelimit", "PATH", 200*time.Millisecond)
	p.AwaitLog("deciding without Redis")
	p.AwaitLog("no answer from Redis in time")
}

func TestEvictionPolicyGetsAWarning(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t, "--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru")
	server := serveNative(t, "--redis", redis.URL, "--redis-timeout", "1m")
	server.AwaitLog("set maxmemory-policy to noeviction")
	awaitPage(t, server.Admin+"/api/status", http.StatusOK, `"eviction_policy":"volatile-lru"`)
	awaitPage(t, server.HTTP+"/metrics", http.StatusOK, `rlsd_redis_may_evict{node="`+redis.Addr+`"} 1`)
}
