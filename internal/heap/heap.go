// Package heap tunes the garbage collector for a busy gRPC server.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

const (
	// usualGCPercent is the garbage that may gather between collections, as a share of the live heap. It is
	// half of Go's default, since a large heap is mostly counters, which are quick to mark.
	usualGCPercent = 50
	// ballastSize lets 48 MiB gather, however small the live heap. gRPC leaves a few kilobytes a
	// call, so a busy server would otherwise collect all the time.
	ballastSize = 96 << 20
)

// Tune fits the collector to the work and to the container's memory limit. Go itself
// follows the CPU limit. The setting lasts until release is called.
func Tune(log *zap.Logger) (release func()) {
	if _, err := memlimit.Set(); err != nil {
		log.Debug("no container memory limit", zap.Error(err))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(usualGCPercent)
	}
	memoryLimit := debug.SetMemoryLimit(-1) // a negative limit only reads it
	// The collector counts these bytes as live. They are never touched, so they take no memory.
	ballast := make([]byte, min(ballastSize, memoryLimit/8))
	return func() { runtime.KeepAlive(ballast) }
}
