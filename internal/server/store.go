package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/backends/refusals"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/tlsfiles"
)

// store is where a server keeps its counters, and the table that replicas share.
type store struct {
	name     string
	counters backends.Store
	shared   board.Store
	// memory has the counters or, beside Redis, those of `on_failure: local`.
	memory *memory.Store
	// embedded is nil if the counters are in Redis.
	embedded *embedded
	// redis, and refusals which wraps it, are nil if the counters are in memory.
	redis    *redis.Store
	refusals *refusals.Store
}

func (s *Server) openStore(ctx context.Context) (*store, error) {
	bounds := s.config.Store
	if bounds.MaxCounters < 1 || bounds.MaxInFlight < 1 {
		return nil, fmt.Errorf("--max-counters is %d and --max-in-flight %d, want 1 or more", bounds.MaxCounters, bounds.MaxInFlight)
	}
	if s.config.Redis.URL == "" {
		e, err := s.openEmbedded()
		if err != nil {
			return nil, err
		}
		return &store{name: "memory", counters: e.counters, shared: e.shared, memory: e.counters, embedded: e}, nil
	}
	local := memory.New(bounds.MaxCounters, time.Now)
	remote, err := s.openRedis(ctx)
	if err != nil {
		return nil, err
	}
	cached := refusals.Wrap(remote, time.Now)
	return &store{
		name:     "redis " + string(s.config.Redis.Mode),
		counters: cached,
		shared:   remote,
		memory:   local,
		redis:    remote,
		refusals: cached,
	}, nil
}

func (s *Server) openRedis(ctx context.Context) (*redis.Store, error) {
	config := s.config.Redis
	options := redis.Options{
		URL:          config.URL,
		Mode:         config.Mode,
		Prefix:       config.Prefix,
		Timeout:      config.Timeout,
		Username:     config.Username,
		PasswordFile: config.PasswordFile,
		OnFlush:      s.monitor.Flushed,
	}
	paths := tlsfiles.Paths{Cert: config.TLSCert, Key: config.TLSKey, CA: config.TLSCA}
	if !paths.Empty() || config.AdjustTLS != nil {
		files, err := tlsfiles.Open(paths, s.log)
		if err != nil {
			return nil, fmt.Errorf("TLS for Redis: %w", err)
		}
		options.TLS = func(connection *tls.Config) {
			files.Client(connection)
			if config.AdjustTLS != nil {
				config.AdjustTLS(connection)
			}
		}
	}
	return redis.New(ctx, options, s.log)
}

func (s *store) stats() backends.Stats {
	var stats backends.Stats
	if s.redis != nil {
		stats = s.redis.Stats()
		stats.RememberedRefusals = s.refusals.Remembered()
	}
	if s.embedded != nil {
		stats.Embedded = s.embedded.stats()
	}
	stats.MemoryCounters = s.memory.Len()
	return stats
}

func (s *store) anyNodeUp() bool {
	for _, node := range s.redis.Stats().Nodes {
		if node.Err == nil {
			return true
		}
	}
	return false
}

func (s *store) close() {
	if s.embedded != nil {
		s.embedded.close()
	}
	if s.redis != nil {
		s.redis.Close()
		s.refusals.Close()
	}
}
