package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/copies"
	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/keys"
	"github.com/rlsd/rlsd/internal/tlsfiles"
)

// store is where a server keeps its counters, and the table that replicas share.
type store struct {
	name     string
	counters backends.Store
	shared   board.Store
	// embedded is nil if the counters are in Redis.
	embedded *embedded
	// redis, and the copies in front of it, are nil if the counters are in memory.
	redis  *redis.Store
	copies *copies.Store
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
		return &store{name: "memory", counters: e.counters, shared: e.shared, embedded: e}, nil
	}
	remote, err := s.openRedis(ctx)
	if err != nil {
		return nil, err
	}
	counters := copies.New(remote, bounds.MaxCounters, time.Now, s.log)
	name := "redis " + string(s.config.Redis.Mode)
	return &store{name: name, counters: counters, shared: remote, redis: remote, copies: counters}, nil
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
	if s.embedded != nil {
		return backends.Stats{MemoryCounters: s.embedded.counters.Len(), Embedded: s.embedded.stats()}
	}
	unsent := map[string]int{}
	s.copies.EachUnsent(func(key keys.Key, charges int) { unsent[s.redis.AddrOf(key)] += charges })

	stats := s.copies.Stats()
	stats.Nodes = s.redis.Nodes()
	for i := range stats.Nodes {
		stats.Nodes[i].HeldRecords = unsent[stats.Nodes[i].Addr]
	}
	return stats
}

func (s *store) anyNodeUp() bool {
	for _, node := range s.redis.Nodes() {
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
		s.copies.Close()
		s.redis.Close()
	}
}
