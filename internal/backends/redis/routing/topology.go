package routing

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

const (
	// refreshInterval is how often a cluster is asked for its slots. On request it is asked
	// sooner, but at most every probeInterval.
	refreshInterval = 10 * time.Second
	// refreshFanout is how many nodes are asked at once, so that a frozen one delays nothing.
	refreshFanout = 3
)

// topology is which node owns each slot. Outside Cluster, one node owns them all.
type topology struct {
	owners          [SlotCount]atomic.Pointer[Node]
	refreshRequests chan struct{}

	mu    sync.Mutex
	nodes map[string]*Node // by address, replicas and seeds included
}

func (r *Router) startTopology() {
	r.nodes = map[string]*Node{}
	r.refreshRequests = make(chan struct{}, 1)
	first := r.node(r.dialer.seeds[0])
	for slot := range r.owners {
		r.owners[slot].Store(first)
	}
	if !r.isCluster() {
		return
	}
	refreshed := make(chan struct{})
	r.workers.Go(func() {
		r.refresh()
		close(refreshed)
		r.keepRefreshing()
	})
	select {
	case <-refreshed:
	case <-time.After(startWait):
	}
}

// Owner returns the node that is believed to own a slot.
func (r *Router) Owner(slot uint16) *Node { return r.owners[slot].Load() }

// Owners returns the nodes that own a slot, in order of address.
func (r *Router) Owners() []*Node {
	var owners []*Node
	var previous *Node
	for slot := range r.owners {
		n := r.owners[slot].Load()
		if n != previous && !slices.Contains(owners, n) {
			owners = append(owners, n)
		}
		previous = n
	}
	slices.SortFunc(owners, func(a, b *Node) int { return cmp.Compare(a.addr, b.addr) })
	return owners
}

// ownsAnySlot does without Owners, because the first node may ask before every slot has one.
func (r *Router) ownsAnySlot(n *Node) bool {
	for slot := range r.owners {
		if r.owners[slot].Load() == n {
			return true
		}
	}
	return false
}

// node returns the node at addr, starting it if it is new.
func (r *Router) node(addr string) *Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodeLocked(addr)
}

func (r *Router) nodeLocked(addr string) *Node {
	if r.nodes[addr] == nil {
		r.nodes[addr] = r.startNode(addr)
	}
	return r.nodes[addr]
}

// moveSlot gives a slot to the node at addr. Others have probably moved with it.
func (r *Router) moveSlot(slot uint16, addr string) {
	r.mu.Lock()
	r.owners[slot].Store(r.nodeLocked(addr))
	r.mu.Unlock()
	r.requestRefresh()
}

// requestRefresh has the cluster asked for its slots soon.
func (r *Router) requestRefresh() { signal(r.refreshRequests) }

func (r *Router) keepRefreshing() {
	for r.ctx.Err() == nil {
		select {
		case <-r.refreshRequests:
		case <-time.After(refreshInterval):
		case <-r.ctx.Done():
			return
		}
		r.refresh()
		select {
		case <-time.After(probeInterval):
		case <-r.ctx.Done():
		}
	}
}

// refresh asks a few nodes for the slot map, and uses the first that arrives.
func (r *Router) refresh() {
	type answer struct {
		from   *Node
		ranges []goredis.ClusterSlot
		err    error
	}
	nodes := r.nodesToAsk()
	answers := make(chan answer, len(nodes))
	for _, n := range nodes {
		r.workers.Go(func() {
			ranges, err := n.client.Load().ClusterSlots(context.Background()).Result() //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS
			answers <- answer{from: n, ranges: ranges, err: err}
		})
	}

	var err error
	for range nodes {
		a := <-answers
		if len(a.ranges) > 0 {
			r.useSlotMap(a.ranges, a.from.addr)
			return
		}
		err = cmp.Or(a.err, err)
	}
	if r.ctx.Err() == nil { // otherwise Close caused the errors
		r.config.Log.Warn("no Redis node gave the cluster's slots", zap.Error(r.dialer.explain(err)))
	}
}

// nodesToAsk picks at most refreshFanout nodes at random, healthy ones if possible.
func (r *Router) nodesToAsk() []*Node {
	r.mu.Lock()
	for _, seed := range r.dialer.seeds {
		r.nodeLocked(seed)
	}
	nodes := slices.Collect(maps.Values(r.nodes))
	r.mu.Unlock()
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })

	healthy := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.Err() != nil })
	switch {
	case len(healthy) >= refreshFanout:
		return healthy[:refreshFanout]
	case len(healthy) > 0 && rand.N(2) == 0: // not always: a dead node seems healthy until it is used
		return healthy
	default:
		return nodes[:min(len(nodes), refreshFanout)]
	}
}

// useSlotMap routes by the map that the node at from gave, and retires the nodes that are neither
// in it nor seeds.
func (r *Router) useSlotMap(ranges []goredis.ClusterSlot, from string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	keep := map[*Node]bool{}
	for _, slots := range ranges {
		for i, member := range slots.Nodes {
			n := r.nodeLocked(completeAddr(member.Addr, from))
			keep[n] = true
			if i > 0 { // the primary comes first, and the rest are its replicas
				continue
			}
			for slot := slots.Start; slot <= min(slots.End, SlotCount-1); slot++ {
				r.owners[slot].Store(n)
			}
		}
	}
	for _, n := range r.Owners() { // a slot that the map leaves out keeps its owner
		keep[n] = true
	}
	for addr, n := range r.nodes {
		if !keep[n] && !slices.Contains(r.dialer.seeds, addr) {
			n.retire()
			delete(r.nodes, addr)
		}
	}
}

// completeAddr fills in the host of addr if the node at from has left it out, meaning its own.
func completeAddr(addr, from string) string {
	host, port, err := net.SplitHostPort(addr)
	if err != nil || host != "" {
		return addr
	}
	host, _, _ = net.SplitHostPort(from)
	return net.JoinHostPort(host, port)
}
