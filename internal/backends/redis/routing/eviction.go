package routing

import (
	"context"
	"errors"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// evictionInterval is how often a node is asked for its eviction policy, besides when it connects.
// The policy can change at any time, and so can the server behind an address.
const evictionInterval = 10 * time.Second

var (
	errNoInfoPermission = errors.New("the Redis user lacks the permission +info")
	errNoPolicy         = errors.New("the server does not give maxmemory_policy in INFO")
)

// Eviction is what is known of whether a node deletes keys when it is full.
type Eviction struct {
	// Policy is the node's maxmemory-policy if that can delete keys. Otherwise it is empty.
	Policy string
	// Err is why the node does not tell, or nil.
	Err error
}

// Eviction returns what the node last said about evicting keys.
func (n *Node) Eviction() Eviction {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.eviction
}

// watchEviction keeps the node's eviction policy current until ctx ends. A node that has refused
// to tell is asked again only when it reconnects, since it logs each refusal.
func (n *Node) watchEviction(ctx context.Context) {
	ticker := time.NewTicker(evictionInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if n.Err() == nil && n.Eviction().Err == nil {
			n.checkEviction(ctx, n.client.Load())
		}
	}
}

// checkEviction asks for the eviction policy, and logs any change.
func (n *Node) checkEviction(ctx context.Context, client *goredis.Client) {
	found, answered := readEviction(ctx, client)
	if !answered {
		return
	}
	n.mu.Lock()
	previous := n.eviction
	n.eviction = found
	n.mu.Unlock()

	log := n.router.config.Log.With(zap.String("node", n.addr))
	switch {
	case found == previous:
	case found.Err != nil:
		log.Info("cannot check whether Redis may evict counters", zap.Error(found.Err))
	case found.Policy != "":
		log.Warn("Redis may evict counters and bans when it is full: set maxmemory-policy to noeviction",
			zap.String("policy", found.Policy))
	default:
		log.Info("Redis does not evict counters")
	}
}

// readEviction uses INFO, since managed services disable CONFIG.
func readEviction(ctx context.Context, client *goredis.Client) (found Eviction, answered bool) {
	info := client.InfoMap(ctx, "memory")
	err := info.Err()
	if goredis.IsPermissionError(err) {
		return Eviction{Err: errNoInfoPermission}, true
	}
	failedForNow := err != nil && (!isReply(err) || neverRan(err))
	if failedForNow {
		return Eviction{}, false
	}

	policy := info.Item("Memory", "maxmemory_policy")
	neverFull := info.Item("Memory", "maxmemory") == "0"
	switch {
	case policy == "":
		return Eviction{Err: errNoPolicy}, true
	case policy == "noeviction" || neverFull:
		return Eviction{}, true
	default:
		return Eviction{Policy: policy}, true
	}
}
