package routing

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// tendInterval is how often a pool looks after its connections.
	tendInterval = time.Second
	// A new pool pings a node that seems far at least twice, and then up to maxPings times or pingFor.
	maxPings = 16
	pingFor  = 25 * time.Millisecond
)

// pool is a node's flushers, from when it connects until it fails or leaves. It has one, or for a
// far node as many as its pace can use. They connect in the background, so no job waits for that.
type pool struct {
	node *Node
	// gapTimer wakes the node when its next flush is due.
	gapTimer *time.Timer
	// widened hears when the pace wants more flushers.
	widened chan struct{}
	stop    context.CancelFunc
	tending sync.WaitGroup
	flushes sync.WaitGroup

	mu   sync.Mutex
	pace pace
	idle []*flusher // the one unused for longest comes first
}

// startPool returns a pool that starts with one flusher, which is connected.
func (n *Node) startPool(first *flusher) *pool {
	ctx, stop := context.WithCancel(context.Background())
	p := &pool{node: n, widened: make(chan struct{}, 1), stop: stop, idle: []*flusher{first}}
	p.gapTimer = time.AfterFunc(time.Hour, n.wakeUp)
	p.gapTimer.Stop()

	start := time.Now()
	p.measure(ctx, first)
	for pings := 1; p.overlaps() && pings < maxPings; pings++ { // a long round trip may be chance
		p.measure(ctx, first)
		if time.Since(start) > pingFor {
			break
		}
	}
	p.tending.Go(func() { p.tend(ctx) })
	return p
}

// measure times a round trip. An error is left for the first flush to find.
func (p *pool) measure(ctx context.Context, f *flusher) {
	start := time.Now()
	if f.client.Ping(ctx).Err() == nil {
		p.noteReply(time.Since(start))
	}
}

// close waits for the flushes under way, and disconnects.
func (p *pool) close() {
	p.stop()
	p.tending.Wait()
	p.flushes.Wait()
	p.gapTimer.Stop()
	for _, f := range p.idle {
		f.close()
	}
}

// take returns a flusher, to be given back with put, or nil if no flush may start now. The node is
// then woken when one may.
func (p *pool) take() *flusher {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	due, ok := p.pace.nextStart(now)
	if !ok || len(p.idle) == 0 {
		return nil
	}
	if due.After(now) {
		p.gapTimer.Reset(due.Sub(now))
		return nil
	}
	p.pace.start(now)
	p.flushes.Add(1)
	return p.removeOldest()
}

// put takes back a flusher whose flush has ended.
func (p *pool) put(f *flusher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, f)
	p.pace.end()
	p.flushes.Done()
}

// removeOldest returns the flusher that has been idle for longest. The caller has the lock.
func (p *pool) removeOldest() *flusher {
	f := p.idle[0]
	p.idle = slices.Delete(p.idle, 0, 1)
	return f
}

// overlaps reports whether several flushes may be under way at once.
func (p *pool) overlaps() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pace.width() > 1
}

// noteReply takes in a round trip that has just ended.
func (p *pool) noteReply(trip time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.pace.width()
	p.pace.noteReply(time.Now(), trip)
	if p.pace.width() > before {
		signal(p.widened)
	}
	if p.pace.width() > 1 {
		p.node.distance.Store(int64(p.pace.distance))
	} else {
		p.node.distance.Store(0)
	}
}

// tend keeps as many flushers connected as the pace can use, until ctx ends.
func (p *pool) tend(ctx context.Context) {
	ticker := time.NewTicker(tendInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.widened:
		case <-ticker.C:
			p.tendOldest(ctx)
		}
		var connecting sync.WaitGroup
		for range p.missing() {
			connecting.Go(func() { p.addIfConnected(ctx, p.node.newFlusher()) })
		}
		connecting.Wait()
	}
}

// tendOldest closes a spare flusher if there are too many. Otherwise it uses one, since a server
// may close a connection that stays idle.
func (p *pool) tendOldest(ctx context.Context) {
	p.mu.Lock()
	if len(p.idle) < 2 {
		p.mu.Unlock()
		return
	}
	f := p.removeOldest()
	p.mu.Unlock()

	if p.missing() > 0 {
		p.addIfConnected(ctx, f)
	} else {
		f.close()
	}
}

// missing returns how many more flushers are wanted. A node without slots needs only its first.
func (p *pool) missing() int {
	p.mu.Lock()
	missing := p.pace.width() - p.pace.underWay - len(p.idle)
	p.mu.Unlock()
	if missing > 0 && p.node.router.ownsAnySlot(p.node) {
		return missing
	}
	return 0
}

// addIfConnected adds f if the node answers it. The node has not failed if it does not, since a
// server may only be short of connections.
func (p *pool) addIfConnected(ctx context.Context, f *flusher) {
	if f.client.Ping(ctx).Err() != nil {
		f.close()
		return
	}
	p.mu.Lock()
	p.idle = append(p.idle, f)
	p.mu.Unlock()
	p.node.wakeUp()
}

// signal leaves a message on a channel with room for one, unless one is there.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
