package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/dropin"
	"github.com/rlsd/rlsd/internal/heap"
	"github.com/rlsd/rlsd/internal/server"
	"github.com/rlsd/rlsd/internal/telemetry"
	"github.com/rlsd/rlsd/internal/threads"
)

type serveCommand struct {
	Config server.Config `embed:""`
}

// Validate is called by kong.
func (c *serveCommand) Validate() error { return c.Config.CheckSource() }

func (c *serveCommand) Run() error {
	return serve(c.Config, c.Config.Log.NewLogger(os.Stderr))
}

// serve runs a server as the whole process. It sets up what belongs to no one server: the
// garbage collector, the threads, the global loggers of libraries, and the signal handlers.
func serve(config server.Config, log *zap.Logger) error {
	release := heap.Tune(log)
	defer release()
	redis.LogTo(log)
	telemetry.LogTracingErrorsTo(log)
	config.RLConfig = dropin.RLConfig
	config.Store.StateDir = server.UserStateDir

	// SIGHUP is caught from the start. The other signals simply end a process that is not serving yet.
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	ctx, stopNow := context.WithCancel(context.Background())
	defer stopNow()
	s, err := server.New(ctx, config, log)
	if err != nil {
		return err
	}
	stop := make(chan os.Signal, 2)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)

	// These goroutines end with the process.
	go threads.Fit(ctx)
	go func() {
		for range reload {
			s.Reload()
		}
	}()
	go func() {
		// Only SIGTERM drains: someone at a terminal does not want to wait.
		first := <-stop
		if first == syscall.SIGTERM {
			s.Drain()
			<-stop // a second signal cuts the drain short
		}
		stopNow()
	}()
	return s.Run(ctx)
}
