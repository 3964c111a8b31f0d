package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/backends/statefile"
	"github.com/rlsd/rlsd/internal/backends/table"
	"github.com/rlsd/rlsd/internal/board"
)

// noState is the value of --state that saves nothing.
const noState = "none"

// UserStateDir returns rlsd's directory for state, as the XDG base directory specification has it.
func UserStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "rlsd"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, ".local", "state", "rlsd"), nil
}

// checkState returns an error if there is a state file that the server would not use.
func (c *Config) checkState() error {
	named := c.Store.State != "" && c.Store.State != noState
	if named && c.Redis.URL != "" {
		return errors.New("--state is only for a server without --redis")
	}
	return nil
}

// defaultStatePath makes the directory of state files, and names one after the source of the limits.
func (c *Config) defaultStatePath() (string, error) {
	dir, err := c.Store.StateDir()
	if err != nil {
		return "", err
	}
	label := "xds"
	source := c.XDS.Addr + " " + c.XDS.Node
	if c.Limits.Path != "" {
		// Links are not followed, since a deployment may point one at each new release.
		source, err = filepath.Abs(c.Limits.Path)
		if err != nil {
			return "", err
		}
		label = filepath.Base(source)
	}
	name := fmt.Sprintf("%.40s-%.8x.db", label, sha256.Sum256([]byte(source)))
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o700)
}

// embedded is the store of a server without Redis: memory, and a state file behind it.
type embedded struct {
	counters *memory.Store
	shared   board.Store
	log      *zap.Logger

	// file and saver are nil if nothing is saved. defaultFailed says that the user did not choose that.
	file          *statefile.File
	saver         *statefile.Saver
	defaultFailed bool
}

// openEmbedded fails if --state names a file that cannot be used. If the default cannot, it warns.
func (s *Server) openEmbedded() (*embedded, error) {
	config := s.config.Store
	e := &embedded{counters: memory.New(config.MaxCounters, time.Now), shared: board.Alone{}, log: s.log}
	switch {
	case config.State == noState:
	case config.State != "":
		if err := e.openState(config.State); err != nil {
			return nil, fmt.Errorf("--state %w", err)
		}
	case config.StateDir != nil:
		path, err := s.config.defaultStatePath()
		if err == nil {
			err = e.openState(path)
		}
		if err != nil {
			e.defaultFailed = true
			s.log.Warn("a restart will forget all counters, bans and overrides: set --state to a file, or to none", zap.Error(err))
		}
	}
	return e, nil
}

func (e *embedded) openState(path string) error {
	file, err := statefile.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	shared, err := board.NewAlone(file)
	if err == nil {
		e.saver, err = file.Keep(e.counters, e.log)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Join(err, file.Close()))
	}
	e.file = file
	e.shared = shared
	e.log.Info("saving state", zap.String("file", path), zap.Int("restored_counters", e.counters.Len()))
	return nil
}

// logEvictions warns of evictions, within a second of the first and then once a minute at most,
// until ctx ends.
func (e *embedded) logEvictions(ctx context.Context) {
	var logged memory.Evictions
	for {
		wait := time.Second
		if total := e.counters.Evictions(); total != logged {
			var fields []zap.Field
			for rank, count := range total {
				fields = append(fields, zap.Uint64(table.Rank(rank).String(), count-logged[rank]))
			}
			e.log.Warn("counters were evicted and their usage forgotten: raise --max-counters", fields...)
			logged = total
			wait = time.Minute
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

func (e *embedded) stats() *backends.EmbeddedStats {
	stats := &backends.EmbeddedStats{Evictions: map[string]uint64{}, Unsaved: e.defaultFailed}
	if e.saver != nil {
		stats.Unsaved = e.saver.Failing()
	}
	for rank, count := range e.counters.Evictions() {
		stats.Evictions[table.Rank(rank).String()] = count
	}
	return stats
}

// close saves what is left, so it comes after the last call has been answered.
func (e *embedded) close() {
	if e.file == nil {
		return
	}
	err := e.saver.Stop()
	if err := errors.Join(err, e.file.Close()); err != nil {
		e.log.Error("the latest usage is not saved", zap.Error(err))
	}
}
