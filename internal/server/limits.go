package server

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/sources"
	"github.com/rlsd/rlsd/internal/tlsfiles"
)

// openLimits prepares the source of limits and sets watchLimits. Files are loaded now, so that a
// mistake in them stops the start. Limits from xDS arrive once the server runs.
func (s *Server) openLimits() error {
	s.updateReady()
	if s.config.XDS.Addr != "" {
		return s.openXDS()
	}
	return s.openFiles()
}

func (c *Config) limitSettings() limitfile.Settings {
	return limitfile.Settings{
		Accounting:   c.Answers.Accounting,
		Tolerance:    c.Answers.Tolerance,
		QuotaMode:    c.Answers.Quota,
		MergeDomains: c.Limits.MergeDomains,
	}
}

func (s *Server) openFiles() error {
	limits := s.config.Limits
	files := &sources.Files{
		Path:      limits.Path,
		EveryFile: limits.EveryFile,
		DotFiles:  limits.DotFiles,
		Settings:  s.config.limitSettings(),
		Scale:     s.config.Limits.Scale,
	}
	policy, err := files.Load()
	if err != nil && !limits.Optional {
		return err
	}
	s.loaded(policy, err)
	s.watchLimits = func(ctx context.Context) { files.Watch(ctx, s.reload, s.loaded) }
	return nil
}

func (s *Server) openXDS() error {
	config := s.config.XDS
	xds := &sources.XDS{
		Addr:       config.Addr,
		Node:       config.Node,
		Metadata:   config.Metadata,
		Headers:    config.Headers,
		ServerName: config.ServerName,
		Settings:   s.config.limitSettings(),
		Scale:      s.config.Limits.Scale,
	}
	paths := tlsfiles.Paths{Cert: config.TLSCert, Key: config.TLSKey, CA: config.TLSCA}
	if config.TLS || !paths.Empty() {
		files, err := tlsfiles.Open(paths, s.log)
		if err != nil {
			return fmt.Errorf("TLS for xDS: %w", err)
		}
		xds.TLS = files.Client
	}
	s.watchLimits = func(ctx context.Context) { xds.Watch(ctx, s.log, s.loaded) }
	return nil
}

// loaded takes the outcome of an attempt to load limits: a new policy, or an error.
func (s *Server) loaded(policy *descriptors.Policy, err error) {
	if s.config.Exporter != nil {
		s.config.Exporter.Loaded(policy, err)
	}
	s.monitor.Loaded(policy, err)
	s.signals.Loaded(policy, err)
	if err != nil {
		s.log.Error("limits not reloaded; keeping the last good policy", zap.Error(err))
		return
	}
	for _, warning := range policy.Warnings() {
		s.log.Warn("mistake in a limit file", zap.Stringer("problem", warning))
	}
	s.decider.SetPolicy(policy)
	s.updateReady()
	s.log.Info("limits loaded", zap.Int("rules", len(policy.Rules())), zap.String("hash", policy.Hash()))
}
