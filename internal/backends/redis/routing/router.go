// Package routing sends jobs to the Redis node that owns their slot: standalone, behind Sentinel
// or in a Cluster. It does not know what a job is for.
//
// Every node has a goroutine that sends whatever has arrived in one pipeline, a flush, so a silent
// node delays only its own slots. A node nearby has one flush under way while the next one grows.
// A far one has several, each on its own connection, so jobs that are under way together may run
// in any order. Nothing that may have run is sent again.
//
// go-redis's ClusterClient is not used: its pipelines wait for their slowest node, and a timeout
// does not make it look for a promoted replica.
package routing

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Why a job got no answer.
var (
	ErrUnavailable = errors.New("the Redis node is unavailable")
	ErrFull        = errors.New("the Redis node is full")
	ErrOverloaded  = errors.New("too many charges are waiting for Redis")
)

// Config is what a [Router] needs. Only OnFlush is optional.
type Config struct {
	Connection Connection
	// NewCodec is called once for each connection, from many goroutines.
	NewCodec func() Codec
	// ProbeKey is written to find out whether a node is back, if it failed before its first job.
	ProbeKey string
	// OnFlush is told of every round trip and the Size of its jobs, from many goroutines.
	OnFlush func(size int, took time.Duration)
	Log     *zap.Logger
}

// Router is the nodes of one Redis deployment. It is safe for concurrent use.
type Router struct {
	config Config
	dialer *dialer
	topology

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// New returns a router that connects in the background, so Redis need not be up yet. It fails if
// the connection's settings are wrong, or if Redis answers and shows the mode or password to be.
func New(ctx context.Context, config Config) (*Router, error) {
	dialer, err := newDialer(config.Connection)
	if err != nil {
		return nil, err
	}
	if err := dialer.check(ctx); err != nil {
		return nil, err
	}
	r := &Router{config: config, dialer: dialer}
	r.ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.startTopology()
	return r, nil
}

// Close sends what is queued for healthy nodes and disconnects.
func (r *Router) Close() {
	r.stop()
	r.workers.Wait()
}

// Send queues a job on the owner of its slot. It does not wait, and may finish the job before it
// returns.
func (r *Router) Send(job Job) {
	route := job.route()
	route.asking = false
	r.sendTo(r.Owner(route.Slot), job)
}

// sendTo queues a job on n, or on the owner of its slot if n has left.
func (r *Router) sendTo(n *Node, job Job) {
	if n.enqueue(job) {
		return
	}
	if r.Owner(job.route().Slot).enqueue(job) {
		return
	}
	job.Finish(Result{Fate: NeverRan, Err: ErrUnavailable}) // the router has been closed
}

func (r *Router) isCluster() bool { return r.config.Connection.Mode == Cluster }
