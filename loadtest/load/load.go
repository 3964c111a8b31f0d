// Package load sends rate-limit checks to a server and measures the answers.
//
// A grpc-go client costs more CPU than the server that it would measure, so
// this package encodes one request, patches each call's key into it and writes
// the HTTP/2 frames itself.
package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	dialTimeout = 5 * time.Second
	redialPause = 20 * time.Millisecond

	// lingerTime is how long calls may still be answered after a run's end.
	lingerTime = 5 * time.Second

	maxInFlight = 1 << 16
)

// Config describes one run.
type Config struct {
	Addr    string
	TLS     *tls.Config // nil means plain TCP
	Request Request
	Keys    Keys

	// InFlight is the most calls that await an answer at once. gRPC spreads them
	// over Connections; HTTP and Proxy open a connection for each.
	InFlight    int
	Connections int

	// Rate, if set, makes an open loop: that many calls fall due each second however
	// slow the server is, and latency counts from when a call was due. At zero each
	// answer prompts the next call.
	Rate float64

	// The run ends after Duration or Calls, whichever is set and comes first.
	Duration time.Duration
	Calls    int64

	// Deadline, if set, goes with each gRPC call, and a slower answer counts as late.
	Deadline time.Duration

	// Limit, if set, is how many checks of each key the server should admit
	// during the run. Result.Check fails if it admits any other number.
	Limit int64

	// PIDs are local processes whose CPU time is measured. It needs Linux.
	PIDs []int
	// Drain, if set, waits for work that the server leaves for later. It is called after the
	// last answer, and CPU time is measured until it returns.
	Drain func()

	// Progress, if set, gets the totals so far once in every ProgressEvery.
	Progress      func(Counts)
	ProgressEvery time.Duration
}

func (c *Config) validate() error {
	switch {
	case c.InFlight < 1 || c.InFlight > maxInFlight:
		return fmt.Errorf("calls in flight is %d, want 1 to %d", c.InFlight, maxInFlight)
	case c.Connections < 1:
		return fmt.Errorf("connections is %d, want 1 or more", c.Connections)
	case c.Rate != 0 && !(c.Rate >= minRate && c.Rate <= maxRate):
		return fmt.Errorf("rate is %g, want %g to %g, or 0 for a closed loop", c.Rate, minRate, maxRate)
	case c.Duration < 0 || c.Calls < 0 || c.Deadline < 0 || c.Limit < 0:
		return errors.New("duration, calls, deadline and limit cannot be negative")
	case c.Duration == 0 && c.Calls == 0:
		return errors.New("the run has no end: want a duration or a number of calls")
	case c.Progress != nil && c.ProgressEvery <= 0:
		return errors.New("progress needs an interval")
	}
	return c.Keys.validate()
}

// run is what the connections of one run share.
type run struct {
	Config
	message  *message
	keys     *keySource
	schedule *schedule
	recorder *recorder
}

// A conn makes calls until the schedule is over, when it returns nil, or until
// it can make no more. Either way it has recorded every call that it took.
type conn interface {
	call() error
	Close() error
}

// Run sends the load and returns what it measured. Cancelling ctx ends the run
// early, with a result. An error means that the run could not be made; calls
// that fail are counted in the result, and lost connections are opened again.
func Run(ctx context.Context, config Config) (Result, error) {
	if err := config.validate(); err != nil {
		return Result{}, err
	}
	message, err := config.Request.encode()
	if err != nil {
		return Result{}, err
	}
	r := &run{
		Config: config, message: message, keys: newKeySource(config.Keys, config.Limit),
		schedule: newSchedule(config), recorder: newRecorder(config.Deadline),
	}

	conns := make([]conn, r.connections())
	for i := range conns {
		conns[i], err = r.dial(ctx, i)
		if err != nil {
			return Result{}, err
		}
		defer conns[i].Close()
	}
	meter, err := startCPUMeter(r.PIDs)
	if err != nil {
		return Result{}, err
	}
	if err := r.drive(ctx, conns); err != nil {
		return Result{}, err
	}

	result := r.recorder.result(r.schedule.now())
	if r.Limit > 0 {
		result.Expected = new(r.keys.expected.Load())
	}
	if r.Drain != nil {
		r.Drain()
	}
	err = meter.finish(&result)
	return result, err
}

// drive runs the schedule over conns.
func (r *run) drive(ctx context.Context, conns []conn) error {
	var background, callers sync.WaitGroup
	defer background.Wait()
	// Calls in flight outlive ctx, until they are abandoned.
	alive, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()

	if err := r.schedule.begin(alive, &background); err != nil {
		return err
	}
	background.Go(func() {
		r.schedule.awaitEnd(ctx, alive)
		sleep(alive, lingerTime)
		abandon()
	})
	if r.Progress != nil {
		background.Go(func() {
			for sleep(alive, r.ProgressEvery) {
				r.Progress(r.recorder.snapshot(r.schedule.now()))
			}
		})
	}
	for i, c := range conns {
		callers.Go(func() { r.keepCalling(alive, i, c) })
	}
	callers.Wait()
	r.recorder.fail("never sent", r.schedule.backlog())
	return nil
}

// keepCalling uses c, and then its replacements, until the schedule is over.
func (r *run) keepCalling(alive context.Context, index int, c conn) {
	for use(alive, c) != nil {
		c = r.redial(alive, index)
		if c == nil {
			return
		}
	}
}

// redial tries to open a connection until it succeeds. It returns nil if the run ends first.
func (r *run) redial(alive context.Context, index int) conn {
	for alive.Err() == nil && !r.schedule.isOver() {
		c, err := r.dial(alive, index)
		if err == nil {
			return c
		}
		// An open loop needs no such entry: its outage shows in the calls that fall due meanwhile.
		if r.Rate == 0 {
			r.recorder.fail("cannot connect", 1)
		}
		sleep(alive, redialPause)
	}
	return nil
}

// use makes calls on c and then closes it. It closes c early if alive ends.
func use(alive context.Context, c conn) error {
	defer c.Close()
	stop := context.AfterFunc(alive, func() { _ = c.Close() })
	defer stop()
	return c.call()
}

func (r *run) connections() int {
	if r.Request.Interface.usesHTTP1() {
		return r.InFlight
	}
	return min(r.Connections, r.InFlight)
}

// dial opens the connection with the given index.
func (r *run) dial(ctx context.Context, index int) (conn, error) {
	if r.Request.Interface.usesHTTP1() {
		socket, err := r.connect(ctx, "http/1.1")
		if err != nil {
			return nil, err
		}
		return newHTTPConn(r, socket), nil
	}
	socket, err := r.connect(ctx, "h2")
	if err != nil {
		return nil, err
	}
	share := (r.InFlight + index) / r.connections() // The shares add up to InFlight.
	c := newGRPCConn(r, socket, share)
	if err := c.handshake(); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("starting gRPC with %s: %w", r.Addr, err)
	}
	return c, nil
}

func (r *run) connect(ctx context.Context, protocol string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if r.TLS == nil {
		return dialer.DialContext(ctx, "tcp", r.Addr)
	}
	config := r.TLS.Clone()
	config.NextProtos = []string{protocol}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", r.Addr)
}

// lostCause says why a connection's calls got no answer.
func lostCause(err error) string {
	if errors.Is(err, net.ErrClosed) {
		return "never answered"
	}
	return "connection lost"
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
