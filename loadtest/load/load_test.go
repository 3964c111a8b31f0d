package load_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/loadtest/load"
)

// handler is a rate limit service that a test scripts. It admits a call unless
// it returns an error.
type handler func(ctx context.Context, key string) error

func (h handler) ShouldRateLimit(ctx context.Context, r *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	err := h(ctx, r.GetDescriptors()[0].GetEntries()[0].GetValue())
	return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}, err
}

func admitAll(context.Context, string) error { return nil }

// serve runs h on grpc-go and returns a load of 1,000 calls for it.
func serve(t *testing.T, h handler, options ...grpc.ServerOption) load.Config {
	t.Helper()
	addr := testenv.FreeAddr(t)
	serveOn(t, addr, h, options...)
	return thousandCalls(addr)
}

func serveOn(t *testing.T, addr string, h handler, options ...grpc.ServerOption) *grpc.Server {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(options...)
	rlsv3.RegisterRateLimitServiceServer(server, h)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server
}

func thousandCalls(addr string) load.Config {
	return load.Config{
		Addr:     addr,
		Request:  load.Request{Interface: load.Envoy, Domain: "api", Attributes: "user={key}"},
		Keys:     load.Keys{Pattern: load.Uniform, Count: 100},
		InFlight: 16, Connections: 2, Calls: 1000,
	}
}

func run(t *testing.T, config load.Config) load.Result {
	t.Helper()
	result, err := load.Run(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantAllAdmitted(t *testing.T, result load.Result, calls int64) {
	t.Helper()
	if err := result.Check(); err != nil || result.Calls != calls || result.Admitted != calls {
		t.Errorf("got %+v (%v), want %d calls, all admitted", result.Counts, err, calls)
	}
}

func TestPatternsSpreadKeysAsNamed(t *testing.T) {
	t.Parallel()
	// The random patterns' bounds are many standard deviations wide.
	for pattern, want := range map[load.Pattern]struct{ fewestKeys, mostKeys, leastFirst, mostFirst int }{
		load.Uniform: {90, 100, 0, 50},
		load.Zipf:    {50, 100, 120, 360},
		load.Single:  {1, 1, 1000, 1000},
		load.Flood:   {1, 50, 950, 1000},
		load.Spray:   {100, 100, 10, 10},
	} {
		var mu sync.Mutex
		calls := map[string]int{}
		config := serve(t, func(_ context.Context, key string) error {
			mu.Lock()
			defer mu.Unlock()
			calls[key]++
			return nil
		})
		config.Keys = load.Keys{Pattern: pattern, Count: 100, First: 700}
		wantAllAdmitted(t, run(t, config), 1000)

		mu.Lock()
		keys := len(calls)
		first := calls["000000000700"]
		mu.Unlock()
		if keys < want.fewestKeys || keys > want.mostKeys || first < want.leastFirst || first > want.mostFirst {
			t.Errorf("%s drew %d keys, the first %d times; want %+v", pattern, keys, first, want)
		}
	}
}

func TestAdmittingTooMuchFailsTheCheck(t *testing.T) {
	t.Parallel()
	config := serve(t, admitAll)
	config.Keys.Pattern, config.Limit = load.Spray, 3
	if err := run(t, config).Check(); err == nil || err.Error() != "admitted 1000, want 300" {
		t.Errorf("Check returned %v", err)
	}
}

func TestOpenLoopCountsLatencyFromTheDueTime(t *testing.T) {
	t.Parallel()
	// Every call falls due in the first 100 ms, but only the first is slow.
	stall := sync.OnceFunc(func() { time.Sleep(300 * time.Millisecond) })
	config := serve(t, func(context.Context, string) error { stall(); return nil })
	config.InFlight, config.Rate, config.Calls, config.Duration = 1, 1000, 0, 100*time.Millisecond

	result := run(t, config)
	wantAllAdmitted(t, result, 100)
	if result.Latency.P50 < 200_000 {
		t.Errorf("the median is %v µs, want the stall to show in it", result.Latency.P50)
	}
}

func TestOpenLoopSendsNothingEarly(t *testing.T) {
	t.Parallel()
	config := serve(t, admitAll)
	config.Rate, config.Calls = 500, 100
	result := run(t, config)
	wantAllAdmitted(t, result, 100)
	if result.Seconds < 0.2 {
		t.Errorf("100 calls at 500 a second took %v s", result.Seconds)
	}
}

func TestDeadlineReachesTheServer(t *testing.T) {
	t.Parallel()
	config := serve(t, func(ctx context.Context, _ string) error {
		if deadline, _ := ctx.Deadline(); time.Until(deadline).Round(time.Hour) != 2*time.Hour {
			return errors.New("wrong deadline")
		}
		return nil
	})
	config.Deadline = 2 * time.Hour
	result := run(t, config)
	wantAllAdmitted(t, result, 1000)
	if result.Late != 0 {
		t.Errorf("%d answers were late", result.Late)
	}
}

func TestSlowAnswersAreLate(t *testing.T) {
	t.Parallel()
	// The server has a second, but the calls wait longer than that for their turn.
	config := serve(t, func(context.Context, string) error { time.Sleep(20 * time.Millisecond); return nil })
	config.InFlight, config.Rate, config.Calls, config.Deadline = 1, 100_000, 60, time.Second
	if result := run(t, config); result.Late+result.Errors < 10 || result.Late == 0 {
		t.Errorf("got %+v, want the last 10 or more late", result.Counts)
	}
}

func TestErrorsAreCountedByCause(t *testing.T) {
	t.Parallel()
	config := serve(t, func(_ context.Context, key string) error {
		if strings.HasSuffix(key, "0") {
			return status.Error(codes.Unavailable, "100% down")
		}
		return nil
	})
	config.Keys.Pattern = load.Spray
	result := run(t, config)
	if result.Admitted != 900 || result.Errors != 100 || result.Causes["Unavailable: 100% down"] != 100 || result.Check() == nil {
		t.Errorf("got %+v, want 900 admitted and 100 unavailable", result)
	}
}

func TestServerLimitsAreKept(t *testing.T) {
	t.Parallel()
	config := serve(t, admitAll, grpc.MaxConcurrentStreams(3), grpc.HeaderTableSize(0), grpc.StaticConnWindowSize(65535))
	config.Request.Attributes += ",padding=" + strings.Repeat("x", 40_000)
	config.Calls = 100
	wantAllAdmitted(t, run(t, config), 100)
}

func TestRecycledConnectionsLoseNoCall(t *testing.T) {
	t.Parallel()
	config := serve(t, admitAll, grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 20 * time.Millisecond}))
	config.Rate = 4000
	wantAllAdmitted(t, run(t, config), 1000)
}

func TestLoadResumesWhenTheServerReturns(t *testing.T) {
	t.Parallel()
	addr := testenv.FreeAddr(t)
	var arrived atomic.Int64
	first := serveOn(t, addr, func(ctx context.Context, _ string) error {
		arrived.Add(1)
		<-ctx.Done()
		return ctx.Err()
	})
	var result load.Result
	var running sync.WaitGroup
	running.Go(func() { result, _ = load.Run(t.Context(), thousandCalls(addr)) })
	testenv.Eventually(t, func() error {
		if arrived.Load() < 16 {
			return errors.New("fewer than 16 calls are in flight")
		}
		return nil
	})
	first.Stop()
	serveOn(t, addr, admitAll)
	running.Wait()
	if result.Causes["connection lost"] != 16 || result.Admitted != 984 {
		t.Errorf("got %+v, want the 16 calls in flight lost and the rest admitted", result)
	}
}

func TestCancellingEndsTheRunWithAResult(t *testing.T) {
	t.Parallel()
	certs := testenv.NewCerts(t)
	config := serve(t, admitAll, grpc.Creds(credentials.NewTLS(certs.ServerConfig())))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config.TLS, config.Calls, config.Duration = certs.ClientConfig(), 0, time.Hour
	config.ProgressEvery = time.Millisecond
	config.Progress = func(counts load.Counts) {
		if counts.Admitted > 100 {
			cancel()
		}
	}
	if result, err := load.Run(ctx, config); err != nil || result.Check() != nil || result.Admitted <= 100 {
		t.Errorf("got %+v, %v; want over 100 admitted and no error", result, err)
	}
}

func TestCPUIsReportedPerDecision(t *testing.T) {
	t.Parallel()
	config := serve(t, admitAll)
	config.Calls, config.PIDs = 10_000, []int{os.Getpid()}
	result, err := load.Run(t.Context(), config)
	if runtime.GOOS != "linux" {
		if err == nil {
			t.Error("CPU was measured without Linux")
		}
		return
	}
	// Both figures are of this process, from different clocks.
	if cpu := result.CPU; err != nil || cpu.Total < cpu.Generator/2 || cpu.Total > cpu.Generator*2 || cpu.Total == 0 {
		t.Errorf("got %+v, %v; want the two figures to agree", cpu, err)
	}
}

func TestAProxyAnswersByStatus(t *testing.T) {
	t.Parallel()
	statuses := map[string]int{
		"000000000000": http.StatusOK,
		"000000000001": http.StatusTooManyRequests,
		"000000000002": http.StatusBadGateway,
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(statuses[r.Header.Get("X-User")])
	}))
	defer proxy.Close()
	result, err := load.Run(t.Context(), load.Config{
		Addr:     proxy.Listener.Addr().String(),
		Request:  load.Request{Interface: load.Proxy, Attributes: "x-user={key}"},
		Keys:     load.Keys{Pattern: load.Spray, Count: 3},
		InFlight: 2, Connections: 1, Calls: 30,
	})
	if err != nil || result.Admitted != 10 || result.Refused != 10 || result.Causes["HTTP 502 Bad Gateway"] != 10 {
		t.Errorf("got %+v, %v; want 10 each admitted, refused and failed", result, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	base := serve(t, admitAll)
	for want, spoil := range map[string]func(*load.Config){
		"is not KEY=VALUE":     func(c *load.Config) { c.Request.Attributes = "user" },
		"the request is empty": func(c *load.Config) { c.Request.Attributes = "" },
		"batch size is 0":      func(c *load.Config) { c.Request.Interface = load.Batch },
		"takes at once":        func(c *load.Config) { c.Request.Domain = strings.Repeat("x", 1<<16) },
		"keys is 0":            func(c *load.Config) { c.Keys.Count = 0 },
		"rate is -1":           func(c *load.Config) { c.Rate = -1 },
		"has no end":           func(c *load.Config) { c.Calls = 0 },
		"connection refused":   func(c *load.Config) { c.Addr = testenv.FreeAddr(t) },
	} {
		config := base
		spoil(&config)
		if _, err := load.Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
