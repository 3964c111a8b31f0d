package testenv

import (
	"path/filepath"
	"slices"
)

// RateLimitConfig says how to run envoyproxy/ratelimit, or rlsd in its place.
type RateLimitConfig struct {
	Binary string
	Args   []string
	Limits string   // the text of its one file
	Env    []string // KEY=VALUE, with REDIS_URL among them
}

// Start runs the server, and returns it with its gRPC address once that is open.
func (c RateLimitConfig) Start(t TB) (process *Process, grpc string) {
	t.Helper()
	dir := filepath.Dir(WriteFile(t, "limits.yaml", c.Limits))
	grpc = FreeAddr(t)
	env := slices.Concat(c.Env, []string{
		"USE_STATSD=false", "REDIS_SOCKET_TYPE=tcp",
		"RUNTIME_ROOT=" + filepath.Dir(dir), "RUNTIME_SUBDIRECTORY=.", "RUNTIME_APPDIRECTORY=" + filepath.Base(dir),
		"RUNTIME_WATCH_ROOT=false",
		"HOST=127.0.0.1", "PORT=" + Port(FreeAddr(t)),
		"GRPC_HOST=127.0.0.1", "GRPC_PORT=" + Port(grpc),
		"DEBUG_HOST=127.0.0.1", "DEBUG_PORT=" + Port(FreeAddr(t)),
	})
	return Start(t, Command{Path: c.Binary, Args: c.Args, Env: env, Ready: Listening(grpc)}), grpc
}
