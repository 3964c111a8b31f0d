// Package server puts a replica together from a [Config], and runs it.
//
// It changes nothing that belongs to the whole process, such as signal handlers or the garbage
// collector, so a test can run several servers side by side.
package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/adjustments"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/service"
	"github.com/rlsd/rlsd/internal/signals"
	"github.com/rlsd/rlsd/internal/telemetry"
)

// Server is one replica. Its methods are safe for concurrent use.
type Server struct {
	config Config
	log    *zap.Logger

	tls      *tls.Config // nil if the ports are plain
	monitor  *telemetry.Monitor
	tracing  *telemetry.Tracing // nil if tracing is off
	store    *store
	board    *board.Board
	decider  *decision.Decider
	signals  *signals.Tracker
	registry *prometheus.Registry
	service  *service.Server
	ports    []*port
	// watchLimits applies each change of the limits until its context ends.
	watchLimits func(context.Context)

	reload chan struct{}
	drain  chan struct{}

	// readyMu guards redisDown, and orders the changes of readiness.
	readyMu   sync.Mutex
	redisDown bool
}

// New connects to the store, reads the limit files and opens the ports. ctx bounds only that
// work. Call [Server.Run] once to answer on the ports; it also releases all that New opened.
func New(ctx context.Context, config Config, log *zap.Logger) (*Server, error) {
	if err := config.CheckSource(); err != nil {
		return nil, err
	}
	if err := config.Traffic.check(); err != nil {
		return nil, err
	}
	if err := config.checkState(); err != nil {
		return nil, err
	}
	s := &Server{
		config: config,
		log:    log,
		reload: make(chan struct{}, 1),
		drain:  make(chan struct{}, 1),
	}
	if err := s.open(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// open makes the parts of the server, each after those that it uses.
func (s *Server) open(ctx context.Context) error {
	var err error
	s.tls, err = s.config.TLS.open(s.log)
	if err != nil {
		return err
	}

	digestKey, err := ReadSecret(s.config.Log.KeyFile)
	if err != nil {
		return fmt.Errorf("--log-key-file: %w", err)
	}
	s.monitor = telemetry.New(telemetry.Options{LinesPerSecond: s.config.Log.Refusals, DigestKey: []byte(digestKey), CauseOf: causeOf}, s.log)
	if s.config.Tracing.Wanted() {
		s.tracing, err = telemetry.StartTracing(ctx, s.config.Tracing)
		if err != nil {
			return err
		}
	}

	s.store, err = s.openStore(ctx)
	if err != nil {
		return err
	}
	s.board = board.New(ctx, s.store.shared, s.log)
	s.decider = decision.New(s.store.counters, s.decisionOptions())
	adjustments.Follow(s.board, s.decider.SetAdjustments)

	query, err := signals.Prometheus(s.config.Signals.Prometheus)
	if err != nil {
		return fmt.Errorf("--prometheus: %w", err)
	}
	s.signals = signals.New(s.board, query, s.decider.Live(), s.log)
	s.registry = s.monitor.Registry(s.store.stats)
	s.registry.MustRegister(s.signals)

	s.service = service.New(s.decider, s.serviceOptions(), s.log)
	s.registry.MustRegister(s.service.Collectors()...)
	if err := s.planPorts(); err != nil {
		return err
	}
	if err := s.openLimits(); err != nil {
		return err
	}
	return s.listen(ctx)
}

func (s *Server) decisionOptions() decision.Options {
	options := decision.Options{
		Shadow:      s.config.Answers.Shadow,
		OnFailure:   s.config.Store.OnFailure,
		MaxInFlight: s.config.Store.MaxInFlight,
		Observers:   []decision.Observer{s.monitor},
	}
	if s.config.Exporter != nil {
		options.Observers = append(options.Observers, s.config.Exporter.Observer)
	}
	if s.tracing != nil {
		options.Observers = append(options.Observers, s.tracing)
	}
	return options
}

func (s *Server) serviceOptions() service.Options {
	options := service.Options{
		Headers:            s.config.Answers.Headers,
		ReferenceReplies:   s.config.Answers.ReferenceReplies,
		EchoRequests:       s.config.Answers.EchoRequests,
		HealthcheckIsReady: s.config.Health.HealthcheckIsReady,
		Bounds:             s.config.Traffic.bounds(),
		TLS:                s.tls,
		MaxConnectionAge:   s.config.Traffic.MaxConnectionAge,
		ConnectionAgeGrace: s.config.Traffic.ConnectionAgeGrace,
	}
	if s.tracing != nil {
		options.GRPC = append(options.GRPC, s.tracing.GRPC())
	}
	return options
}

// Run answers callers until ctx ends, a [Server.Drain] is over or a port fails. It finishes the
// calls in flight before it returns, and returns an error only if a port failed.
func (s *Server) Run(ctx context.Context) error {
	// Background work outlasts ctx, because the calls in flight still need it.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, task := range s.tasks() {
		running.Go(func() { task(background) })
	}
	delays := make(chan time.Duration, 2)
	running.Go(func() { s.awaitStop(background, ctx.Done(), delays) })

	s.logPorts()
	err := s.service.Serve(s.port(GRPCPort).listener, s.sites(), delays)

	s.close() // first, so that no task is left waiting for Redis
	stopBackground()
	running.Wait()
	return err
}

// tasks returns the work that goes on in the background while the server runs.
func (s *Server) tasks() []func(context.Context) {
	tasks := []func(context.Context){s.monitor.Run, s.board.Run, s.signals.Run, s.watchLimits}
	if s.store.embedded != nil {
		tasks = append(tasks, s.store.embedded.logEvictions)
	}
	if s.store.copies != nil {
		tasks = append(tasks, s.store.copies.Run)
	}
	if s.config.Health.NeedsRedis && s.store.redis != nil {
		tasks = append(tasks, s.watchRedis)
	}
	if exporter := s.config.Exporter; exporter != nil && exporter.Push != nil {
		tasks = append(tasks, exporter.Push)
	}
	return tasks
}

// awaitStop tells the service how long to go on serving: the drain period after Drain, and no
// longer once stop is closed. It sends at most twice.
func (s *Server) awaitStop(ctx context.Context, stop <-chan struct{}, delays chan<- time.Duration) {
	drain := s.drain
	for {
		select {
		case <-drain:
			delays <- s.config.Traffic.Drain
			drain = nil // only the first Drain counts
		case <-stop:
			delays <- 0
			return
		case <-ctx.Done():
			return
		}
	}
}

// Drain makes the server report that it is not ready, serve on for [Traffic.Drain] while load
// balancers notice, and then stop. It does not wait. Ending Run's context cuts the period short.
func (s *Server) Drain() { notify(s.drain) }

// Reload makes the server read its limit files again, changed or not. It does not wait, and has
// no effect on limits from xDS.
func (s *Server) Reload() { notify(s.reload) }

// notify leaves a request in a channel, unless one is waiting there already.
func notify(requests chan<- struct{}) {
	select {
	case requests <- struct{}{}:
	default:
	}
}

// close releases whatever open got as far as opening.
func (s *Server) close() {
	for _, p := range s.ports {
		if p.listener != nil {
			_ = p.listener.Close() // it is closed already if it was served
		}
	}
	if s.store != nil {
		s.store.close()
	}
	if s.tracing != nil {
		s.tracing.Close()
	}
}
