package routing

import (
	"context"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

const (
	probeInterval = 100 * time.Millisecond
	// probeScript writes, since a server that is read-only or cannot save still answers PING.
	probeScript = "return redis.call('SET', KEYS[1], 1, 'PX', 1000)"
)

// breaker is what a node knows about its failure. While it is open, jobs fail at once. Any flush
// may open it, and only the node's goroutine closes it.
type breaker struct {
	// failure is nil while the breaker is closed. It needs the node's lock.
	failure error
	// probeKey is set as the breaker opens.
	probeKey    string
	recoveredAt time.Time
}

// Err returns why the node's breaker is open, or nil.
func (n *Node) Err() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failure
}

// openBreaker fails everything that is queued, and all that comes after it.
func (n *Node) openBreaker(cause error, probeKey string) {
	failure := n.unavailable(cause)
	n.mu.Lock()
	if n.failure != nil {
		n.mu.Unlock()
		return
	}
	n.failure = failure
	n.probeKey = probeKey
	queue := n.takeQueue()
	n.mu.Unlock()

	n.router.config.Log.Error("Redis node failed", zap.String("node", n.addr), zap.Error(failure))
	n.wakeUp()
	for _, job := range queue {
		job.Finish(Result{Fate: NeverRan, Err: failure})
	}
}

func (n *Node) setFailure(failure error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.failure = failure
}

func (n *Node) unavailable(cause error) error {
	return fmt.Errorf("%w: %w", ErrUnavailable, n.router.dialer.explain(cause))
}

// awaitRecovery returns when the breaker is closed or ctx has ended.
func (n *Node) awaitRecovery(ctx context.Context) {
	if n.Err() == nil {
		return
	}
	n.disconnect()

	// The first probe goes at once, unless the node has only just recovered.
	pause := time.NewTimer(time.Until(n.recoveredAt.Add(probeInterval)))
	defer pause.Stop()
	for {
		if n.router.ownsAnySlot(n) {
			n.router.requestRefresh() // a replica may have taken over
		}
		select {
		case <-ctx.Done():
			return
		case <-pause.C:
		}
		_ = n.client.Swap(n.router.dialer.client(n.addr)).Close() // its connections may lead to the old server
		err := n.connect(n.probe)
		if err == nil {
			break
		}
		n.noteFailedProbe(err)
		pause.Reset(probeInterval)
	}
	n.recoveredAt = time.Now()
	n.setFailure(nil)
	n.router.config.Log.Info("Redis node recovered", zap.String("node", n.addr))
}

// noteFailedProbe keeps the breaker open. It logs only a new error from the server itself, such
// as for a wrong password.
func (n *Node) noteFailedProbe(cause error) {
	failure := n.unavailable(cause)
	if isReply(cause) && failure.Error() != n.Err().Error() {
		n.router.config.Log.Error("Redis node still fails", zap.String("node", n.addr), zap.Error(failure))
	}
	n.setFailure(failure)
}

// probe returns nil if the node can take jobs. A full one can, since some need no more memory.
func (n *Node) probe(client *goredis.Client) error {
	err := client.Eval(context.Background(), probeScript, []string{n.probeKey}).Err()
	if isFull(err) {
		return nil
	}
	_, moved := goredis.IsMovedError(err)
	_, ask := goredis.IsAskError(err)
	slotIsElsewhere := moved || ask || isUnservedSlot(err)
	if n.router.isCluster() && slotIsElsewhere {
		return nil
	}
	return err
}
