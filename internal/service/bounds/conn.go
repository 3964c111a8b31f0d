package bounds

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/rlsd/rlsd/internal/socket"
)

const (
	// A connection that uses more than heavyUse while the budget is tight pauses before each read.
	// That gives a burst of calls the time to be answered before it can overspend the budget.
	heavyUse  = 1 << 20
	readPause = time.Millisecond
	// One that uses more than lightUse while the budget is overspent waits until it no longer is.
	// Thousands may wait at once, so they do not look often.
	lightUse  = 64 << 10
	roomPause = 20 * time.Millisecond

	// lastWrites is how long a connection that is cut off may go on writing.
	lastWrites = 100 * time.Millisecond
)

var errCutOff = errors.New("the connection is past a bound")

// conn is a network connection and what it uses of the budget.
type conn struct {
	net.Conn
	budget *Budget
	opened time.Time
	// used is the sum of the sizes in uses.
	used atomic.Int64
	// exceeded is nil unless the connection has been cut off. It is written with mu locked.
	exceeded atomic.Pointer[Bound]
	claims   atomic.Uint64

	mu   sync.Mutex
	uses map[useID]use
	// closed is set once the uses no longer count.
	closed bool
	// lastCall is when the call that finished last began, or zero.
	lastCall time.Time
}

// useID tells apart the uses of one connection. Those below firstClaim are requests: the ID of an
// HTTP/2 stream, or httpRequest.
type useID uint64

const (
	httpRequest useID = 0
	firstClaim  useID = 1 << 32
)

// use is memory that a request or a [Claim] takes.
type use struct {
	size  int64
	since time.Time
	// awaitsCaller is set while the caller has a message to finish or to read.
	awaitsCaller bool
}

func newConn(budget *Budget, raw net.Conn) *conn {
	return &conn{Conn: socket.Quiet(raw), budget: budget, opened: time.Now(), uses: make(map[useID]use)}
}

func (c *conn) Read(p []byte) (int, error) {
	if c.used.Load() > heavyUse && c.budget.isTight() {
		time.Sleep(readPause)
	}
	if c.isCutOff() {
		return 0, errCutOff
	}
	n, err := c.Conn.Read(p)
	if c.isCutOff() {
		return 0, errCutOff
	}
	return n, err
}

// SetWriteDeadline gives a connection that is cut off no longer than lastWrites. TLS would wait 5 s
// to close one whose caller is not reading, while other connections wait for its memory.
func (c *conn) SetWriteDeadline(deadline time.Time) error {
	if c.isCutOff() {
		latest := time.Now().Add(lastWrites)
		if deadline.IsZero() || deadline.After(latest) {
			deadline = latest
		}
	}
	return c.Conn.SetWriteDeadline(deadline)
}

func (c *conn) Close() error {
	c.release()
	return c.Conn.Close()
}

// exceed reports that the connection is past a bound, and fails its next read, which makes its
// server close it. Only the first call counts.
func (c *conn) exceed(bound Bound) {
	c.mu.Lock()
	isFirst := c.exceeded.CompareAndSwap(nil, &bound)
	if isFirst {
		c.budget.closing.Add(c.used.Load())
	}
	c.mu.Unlock()

	if isFirst {
		c.report(bound)
	}
}

// cutOff is exceed that also interrupts a read or write in progress. It does not block.
func (c *conn) cutOff(bound Bound) {
	c.exceed(bound)
	now := time.Now()
	// These fail only on a connection that is closed already.
	_ = c.SetReadDeadline(now)
	_ = c.SetWriteDeadline(now.Add(lastWrites))
}

func (c *conn) isCutOff() bool { return c.exceeded.Load() != nil }

func (c *conn) report(bound Bound) { c.budget.metrics.report(bound, c.RemoteAddr().String()) }

// release gives back all that the connection has of the budget.
func (c *conn) release() {
	c.mu.Lock()
	c.count(-c.used.Load())
	c.closed = true
	c.mu.Unlock()
	c.budget.forget(c)
}

// update calls change with the connection's uses, and then keeps the budget. change returns the
// bytes by which it has made them grow.
func (c *conn) update(change func(uses map[useID]use) (growth int64)) {
	c.mu.Lock()
	growth := change(c.uses)
	c.count(growth)
	c.mu.Unlock()

	if growth > 0 && c.budget.isOverspent() {
		c.awaitRoom()
	}
}

// count adds to the totals. c.mu must be locked.
func (c *conn) count(growth int64) {
	if growth == 0 || c.closed {
		return
	}
	c.used.Add(growth)
	c.budget.used.Add(growth)
	if c.isCutOff() {
		c.budget.closing.Add(growth)
	}
}

// awaitRoom cuts connections off, perhaps c itself, and waits for them to close. A busy process may
// take a while over that, and their memory is not free until then.
func (c *conn) awaitRoom() {
	c.budget.makeRoom()
	for c.budget.isOverspent() && c.used.Load() > lightUse && !c.isCutOff() {
		time.Sleep(roomPause)
		c.budget.makeRoom()
	}
}

// grow adds size to a use, which it begins if need be.
func (c *conn) grow(id useID, size int64, awaitsCaller bool) {
	c.update(func(uses map[useID]use) int64 {
		u, begun := uses[id]
		if !begun {
			u = use{since: time.Now(), awaitsCaller: awaitsCaller}
		}
		u.size += size
		uses[id] = u
		return size
	})
}

// end ends a use, if it has begun.
func (c *conn) end(id useID) {
	c.update(func(uses map[useID]use) int64 { return -c.remove(uses, id) })
}

// remove deletes a use and returns its size. Only a function passed to update may call it.
func (c *conn) remove(uses map[useID]use, id useID) int64 {
	u, begun := uses[id]
	if !begun {
		return 0
	}
	delete(uses, id)
	c.lastCall = u.since
	return u.size
}

// idleFor returns the time since the connection's last finished call, or since it opened.
func (c *conn) idleFor(now time.Time) (idle time.Duration, hasCalled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastCall.IsZero() {
		return now.Sub(c.opened), false
	}
	return now.Sub(c.lastCall), true
}

func (c *conn) isOverdue(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, u := range c.uses {
		if u.awaitsCaller && now.Sub(u.since) >= TransferTimeout {
			return true
		}
	}
	return false
}

// burden weighs the connection's memory by its age, so that calls which are answered promptly
// count for little. Age counts up to a second, because a health watch rightly lasts for ever.
func (c *conn) burden(now time.Time) float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	var burden float64
	for _, u := range c.uses {
		age := min(max(now.Sub(u.since), time.Microsecond), time.Second)
		burden += float64(u.size) * age.Seconds()
	}
	return burden
}

// localAddr leads from a call back to its connection. Both servers put a connection's local
// address in the context of every call, through TLS too.
type localAddr struct {
	net.Addr
	conn *conn
}

func (c *conn) LocalAddr() net.Addr { return localAddr{Addr: c.Conn.LocalAddr(), conn: c} }

// connOf returns the connection of the call that ctx belongs to, or nil if no budget has it.
func connOf(ctx context.Context) *conn {
	addr := ctx.Value(http.LocalAddrContextKey)
	if p, isGRPC := peer.FromContext(ctx); isGRPC {
		addr = p.LocalAddr
	}
	local, _ := addr.(localAddr)
	return local.conn
}

// IsCutOff reports whether the server itself has ended the connection of ctx's call.
func IsCutOff(ctx context.Context) bool {
	c := connOf(ctx)
	return c != nil && c.isCutOff()
}
