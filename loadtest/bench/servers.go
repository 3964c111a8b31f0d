package main

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/rlsd/rlsd/internal/testenv"
)

//go:embed limits
var limitFiles embed.FS

// store is where a server keeps its counters.
type store string

const (
	memory     store = "memory"
	standalone store = "standalone"
	cluster    store = "cluster"
)

// server is a running rate limit service with a store of its own.
type server struct {
	name              string
	process           *testenv.Process
	grpc, http, admin string // the last two are set for rlsd only
	redis             []*testenv.RedisServer

	// These are set for rlsd with a tolerance.
	allowanceAt time.Time     // when it can begin to admit from its copies
	sendsWithin time.Duration // how long after an answer Redis has its cost
}

// startRedis returns the nodes of a new store and their addresses. Given a round trip, a standalone
// one is behind a relay that runs in this process, so that its CPU is not counted.
func (b *bench) startRedis(kind store, roundTrip time.Duration) (nodes []*testenv.RedisServer, addrs []string) {
	if kind == cluster {
		nodes = testenv.Cluster(b, 3, 0).Primaries
		for _, node := range nodes {
			addrs = append(addrs, node.Addr)
		}
		return nodes, addrs
	}
	node := testenv.Redis(b)
	addr := node.Addr
	if roundTrip > 0 {
		network := testenv.Relay(b, addr)
		network.SetRoundTrip(roundTrip)
		addr = network.Addr
	}
	return []*testenv.RedisServer{node}, []string{addr}
}

// startRLSD serves every file in limits/ with default settings.
func (b *bench) startRLSD(kind store) *server { return b.startRLSDAt(kind, 0) }

// startTolerant is startRLSDAt with a tolerance on every limit.
func (b *bench) startTolerant(kind store, roundTrip time.Duration) *server {
	s := b.startRLSDAt(kind, roundTrip, "--tolerance", b.Tolerance)
	// rlsd takes about four seconds and one second. The rest is a margin.
	s.allowanceAt = time.Now().Add(5 * time.Second)
	s.sendsWithin = 1200 * time.Millisecond
	return s
}

// startRLSDAt is startRLSD with Redis a round trip away, and with further flags.
func (b *bench) startRLSDAt(kind store, roundTrip time.Duration, args ...string) *server {
	dir := b.TempDir()
	b.must(os.CopyFS(dir, limitFiles))
	s := &server{name: "rlsd"}
	if kind != memory {
		var addrs []string
		s.redis, addrs = b.startRedis(kind, roundTrip)
		args = append(args, "--redis", "redis://"+addrs[0], "--redis-mode", string(kind))
		// If Redis fails, stop the scenario: answers from memory would make rlsd look faster.
		// The scenarios with a far Redis count such answers instead.
		if roundTrip == 0 {
			args = append(args, "--on-failure", "error")
		}
	}
	rlsd := testenv.RLSD(b, filepath.Join(dir, "limits"), args...)
	s.process = rlsd.Process
	s.grpc = rlsd.GRPC
	s.http = rlsd.HTTP
	s.admin = rlsd.Admin
	return s
}

// startPeer serves limits/tree.yaml from envoyproxy/ratelimit, with the fastest
// settings that we know for it and with env.
func (b *bench) startPeer(kind store, roundTrip time.Duration, env ...string) *server {
	tree, err := limitFiles.ReadFile("limits/tree.yaml")
	b.must(err)

	if kind == memory {
		kind = standalone // It has no store of its own.
	}
	s := &server{name: "peer"}
	var addrs []string
	s.redis, addrs = b.startRedis(kind, roundTrip)
	if kind == cluster {
		env = append(env, "REDIS_TYPE=CLUSTER", "REDIS_PIPELINE_WINDOW=150us", "REDIS_CLUSTER_PIPELINE_PARALLELISM=8")
	}
	// One connection costs the peer least, but carries only 128 calls at once. At 5,000 calls a
	// second, one more for every 10 ms of distance keeps them under half full.
	pool := 1 + int(roundTrip/(10*time.Millisecond))
	env = append(env, "GOGC=800", "REDIS_POOL_SIZE="+strconv.Itoa(pool), "REDIS_URL="+strings.Join(addrs, ","))
	env = append(env, b.PeerEnv...)
	s.process, s.grpc = testenv.RateLimitConfig{Binary: b.Peer, Limits: string(tree), Env: env}.Start(b)
	return s
}

// pids returns the ids of the server and its store.
func (s *server) pids() []int {
	pids := []int{s.process.PID()}
	for _, node := range s.redis {
		pids = append(pids, node.PID())
	}
	return pids
}

// redisTotal adds up, over the nodes, each number in INFO that follows a match
// of field at the start of a line.
func (b *bench) redisTotal(s *server, field string) float64 {
	pattern := regexp.MustCompile(`(?m)^` + field + `(\d+)`)
	var total float64
	for _, node := range s.redis {
		info, err := node.Client.Info(context.Background(), "all").Result()
		b.must(err)
		for _, match := range pattern.FindAllStringSubmatch(info, -1) {
			number, err := strconv.ParseFloat(match[1], 64)
			b.must(err)
			total += number
		}
	}
	return total
}

// peakMB returns the most memory that the server has had resident.
func (b *bench) peakMB(s *server) float64 {
	process, err := procfs.NewProc(s.process.PID())
	b.must(err)
	status, err := process.NewStatus()
	b.must(err)
	return float64(status.VmHWM) / 1e6
}

// hasUnsent reports whether rlsd has admitted cost that Redis does not have yet.
func (b *bench) hasUnsent(s *server) bool {
	metrics, err := download("http://" + s.http + "/metrics")
	b.must(err)
	gauges := regexp.MustCompile(`(?m)^rlsd_redis_held_records\S* (\S+)$`).FindAllSubmatch(metrics, -1)
	if len(gauges) == 0 {
		b.Fatalf("rlsd has no metric of unsent cost")
	}
	if !bytes.Contains(metrics, []byte("\nrlsd_redis_lost_records_total 0\n")) {
		b.Errorf("rlsd has lost some cost, so its CPU is too low")
	}
	for _, gauge := range gauges {
		if string(gauge[1]) != "0" {
			return true
		}
	}
	return false
}

// download returns the body of a GET.
func download(url string) ([]byte, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
