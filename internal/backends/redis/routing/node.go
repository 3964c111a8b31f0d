package routing

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	// maxQueued bounds the size of the jobs waiting for a healthy node. More are failed at once.
	maxQueued = 1 << 15
	// maxFlush is the size at which a flush stops taking in jobs, so that it fits its timeout.
	maxFlush = 2048
)

// Node is one Redis server, with the goroutine that starts its flushes.
type Node struct {
	router *Router
	addr   string
	// client is for commands other than flushes.
	client atomic.Pointer[goredis.Client]
	wake   chan struct{}
	retire context.CancelFunc
	// distance is a time.Duration.
	distance atomic.Int64
	// pool is nil while the node is not connected. Only the node's goroutine changes it, and only
	// while no flush is under way.
	pool *pool

	mu       sync.Mutex
	queue    []Job
	queued   int // the size of queue's jobs
	left     bool
	eviction Eviction
	breaker
}

func (r *Router) startNode(addr string) *Node {
	ctx, retire := context.WithCancel(r.ctx)
	n := &Node{router: r, addr: addr, wake: make(chan struct{}, 1), retire: retire}
	n.client.Store(r.dialer.client(addr))
	r.workers.Go(func() { n.run(ctx) })
	r.workers.Go(func() { n.watchEviction(ctx) })
	return n
}

// Addr returns the node's address or, behind Sentinel, the name of its group.
func (n *Node) Addr() string { return n.addr }

// Distance returns the shortest recent round trip to a far node, or 0 for a near one.
func (n *Node) Distance() time.Duration { return time.Duration(n.distance.Load()) }

// wakeUp makes an idle node look at its queue and its breaker.
func (n *Node) wakeUp() { signal(n.wake) }

// enqueue queues a job, or fails it at once. It does neither and returns false if the node has left.
func (n *Node) enqueue(job Job) bool {
	size := job.route().Size
	var err error

	n.mu.Lock()
	left := n.left
	switch {
	case left:
	case n.failure != nil:
		err = n.failure
	case n.queued >= maxQueued:
		err = ErrOverloaded
	default:
		n.queue = append(n.queue, job)
		n.queued += size
		if len(n.queue) == 1 {
			n.wakeUp()
		}
	}
	n.mu.Unlock()

	if err != nil {
		job.Finish(Result{Fate: NeverRan, Err: err})
	}
	return !left
}

// run flushes until ctx ends.
func (n *Node) run(ctx context.Context) {
	// This spares the first job the handshake, and reports a server that nobody has needed yet.
	if err := n.connect(ping); err != nil {
		n.openBreaker(err, n.router.config.ProbeKey)
	}
	for {
		select {
		case <-n.wake:
			n.flushAll(ctx)
		case <-ctx.Done():
			n.drain(ctx)
			n.leave()
			return
		}
	}
}

// connect gives the node a pool, if a new connection passes the test. A new connection resolves
// the name and reads the credentials afresh.
func (n *Node) connect(test func(*goredis.Client) error) error {
	first := n.newFlusher()
	if err := test(first.client); err != nil {
		first.close()
		return err
	}
	n.checkEviction(context.Background(), first.client)
	n.pool = n.startPool(first)
	return nil
}

func ping(client *goredis.Client) error { return client.Ping(context.Background()).Err() }

// disconnect waits for the flushes under way, and closes their connections.
func (n *Node) disconnect() {
	if n.pool != nil {
		n.pool.close()
		n.pool = nil
	}
}

// flushAll starts flushes until nothing is waiting, or the next one is not due.
func (n *Node) flushAll(ctx context.Context) {
	for {
		n.awaitRecovery(ctx)
		f := n.startFlush()
		if f == nil {
			return
		}
		if n.pool.overlaps() {
			go func() { // the pool waits for it
				n.flush(f)
				n.wakeUp()
			}()
			continue
		}
		underLoad := len(f.batch) > 1
		n.flush(f)
		if underLoad { // let the callers that are ready to run join the next flush
			runtime.Gosched()
		}
	}
}

// drain flushes until nothing is waiting or under way.
func (n *Node) drain(ctx context.Context) {
	for {
		n.flushAll(ctx)
		if n.pool == nil {
			return
		}
		n.pool.flushes.Wait()
		if n.queuedSize() == 0 {
			return
		}
	}
}

func (n *Node) queuedSize() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.queued
}

// startFlush returns a flusher with the head of the queue as its batch, for [Node.flush]. It
// returns nil if nothing is queued, or if no flush may start now.
func (n *Node) startFlush() *flusher {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) == 0 {
		return nil
	}
	f := n.pool.take()
	if f == nil {
		return nil
	}
	count, size := 0, 0
	for count < len(n.queue) && size < maxFlush {
		size += n.queue[count].route().Size
		count++
	}
	f.batch = append(f.batch, n.queue[:count]...)
	n.queue = slices.Delete(n.queue, 0, count)
	n.queued -= size
	return f
}

// leave passes on what the node still has to whoever owns its slots now.
func (n *Node) leave() {
	n.mu.Lock()
	n.left = true
	queue := n.takeQueue()
	n.mu.Unlock()

	for _, job := range queue {
		n.router.Send(job)
	}
	n.disconnect()
	_ = n.client.Load().Close() // nobody is left to hear of an error
}

// takeQueue empties the queue and returns its jobs. The caller has the lock.
func (n *Node) takeQueue() []Job {
	queue := n.queue
	n.queue = nil
	n.queued = 0
	return queue
}
