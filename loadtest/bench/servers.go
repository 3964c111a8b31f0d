package main

import (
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
}

// startRedis returns the nodes of a new store and their URL.
func (b *bench) startRedis(kind store) (nodes []*testenv.RedisServer, url string) {
	if kind == cluster {
		c := testenv.Cluster(b, 3, 0)
		return c.Primaries, c.URL
	}
	node := testenv.Redis(b)
	return []*testenv.RedisServer{node}, node.URL
}

// startRLSD serves every file in limits/ with default settings.
func (b *bench) startRLSD(kind store) *server {
	dir := b.TempDir()
	b.must(os.CopyFS(dir, limitFiles))
	s := &server{name: "rlsd"}
	var args []string
	if kind != memory {
		var url string
		s.redis, url = b.startRedis(kind)
		// If Redis fails, stop the scenario: answers from memory would make rlsd look faster.
		args = []string{"--redis", url, "--redis-mode", string(kind), "--on-failure", "error"}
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
func (b *bench) startPeer(kind store, env ...string) *server {
	tree, err := limitFiles.ReadFile("limits/tree.yaml")
	b.must(err)

	if kind == memory {
		kind = standalone // It has no store of its own.
	}
	s := &server{name: "peer"}
	s.redis, _ = b.startRedis(kind)
	var nodes []string
	for _, node := range s.redis {
		nodes = append(nodes, node.Addr)
	}
	if kind == cluster {
		env = append(env, "REDIS_TYPE=CLUSTER", "REDIS_PIPELINE_WINDOW=150us", "REDIS_CLUSTER_PIPELINE_PARALLELISM=8")
	}
	env = append(env, "GOGC=800", "REDIS_POOL_SIZE=1", "REDIS_URL="+strings.Join(nodes, ","))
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

// download saves the body of a GET.
func download(url, path string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o600)
}
