// Package redis keeps counters in Redis: standalone, behind Sentinel or as a Cluster.
//
// Apply splits its requests into groups that one script call can apply, and package routing takes
// each to its node. There the codec turns groups into a script call, and the reply into readings.
package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
	"github.com/rlsd/rlsd/internal/keys"
)

// Why a charge got no answer.
var (
	ErrTimeout     = backends.ErrTimeout
	ErrUnavailable = routing.ErrUnavailable
	ErrFull        = routing.ErrFull
	errUnreadable  = errors.New("something else has overwritten the counter's key in Redis")
)

// Store is a [backends.Remote] on Redis.
type Store struct {
	options Options
	router  *routing.Router
	rounds  sync.Pool
	full    fullness
}

// New returns a store that connects in the background, so Redis need not be up yet. It
// fails if the options are wrong, or if Redis answers and shows the mode or password to be.
func New(ctx context.Context, options Options, log *zap.Logger) (*Store, error) {
	if strings.ContainsAny(options.Prefix, "{}") {
		return nil, fmt.Errorf("--redis-prefix %q has a brace, which would choose the cluster slot", options.Prefix)
	}
	s := &Store{options: options}
	s.rounds.New = func() any { return newRound(s) }

	router, err := routing.New(ctx, routing.Config{
		Connection: options.connection(),
		NewCodec:   func() routing.Codec { return newCodec(s) },
		ProbeKey:   probeKey(options.Prefix, keys.Key{}),
		OnFlush:    options.OnFlush,
		Log:        log,
	})
	if err != nil {
		return nil, err
	}
	s.router = router
	return s, nil
}

// Close sends what is queued for healthy nodes and disconnects.
func (s *Store) Close() { s.router.Close() }

// Nodes returns the state of the nodes that hold counters, in order of address.
func (s *Store) Nodes() []backends.NodeStats {
	var nodes []backends.NodeStats
	for _, n := range s.router.Owners() {
		eviction := n.Eviction()
		node := backends.NodeStats{Addr: n.Addr(), Err: n.Err(), EvictionPolicy: eviction.Policy, EvictionErr: eviction.Err}
		nodes = append(nodes, node)
	}
	return nodes
}

// AddrOf returns the address of the node that has a counter.
func (s *Store) AddrOf(key keys.Key) string { return s.router.Owner(s.slotOf(key)).Addr() }

// Apply implements [backends.Remote]. It waits for the timeout of its options, or until shortly
// before ctx's deadline. Nothing is sent after that.
func (s *Store) Apply(ctx context.Context, requests []backends.Request) {
	deadline := s.deadline(ctx, requests)

	// Across slots, a counter that is likely to refuse is tried alone first. Otherwise a flood
	// would take from the limits that it shares and give it back, crowding out others meanwhile.
	var postponed []backends.Request
	first := s.startRound(ctx)
	for _, request := range requests {
		for i := range request {
			request[i].Outcome = backends.Outcome{}
		}
		lead := s.chargeToTryFirst(request)
		if lead == nil {
			first.add(request, everyCharge)
			continue
		}
		first.add(request, func(ch *backends.Charge) bool { return ch.Key.Tag() == lead.Key.Tag() })
		postponed = append(postponed, request)
	}
	first.run(deadline)

	postponed = slices.DeleteFunc(postponed, backends.Request.Refused)
	s.applyUntried(ctx, postponed, deadline)
}

// applyUntried applies the charges that have no outcome yet.
func (s *Store) applyUntried(ctx context.Context, requests []backends.Request, deadline time.Time) {
	if len(requests) == 0 {
		return
	}
	r := s.startRound(ctx)
	for _, request := range requests {
		r.add(request, isUntried)
	}
	r.run(deadline)
}

func everyCharge(*backends.Charge) bool { return true }

func isUntried(ch *backends.Charge) bool { return ch.Source == backends.Unread && ch.Err == nil }

// chargeToTryFirst returns the charge that asks to go first, if its request may span slots.
func (s *Store) chargeToTryFirst(request backends.Request) *backends.Charge {
	if !s.isCluster() {
		return nil
	}
	var lead *backends.Charge
	severalTags := false
	for i := range request {
		if request[i].TryFirst {
			lead = &request[i]
		}
		if request[i].Key.Tag() != request[0].Key.Tag() {
			severalTags = true
		}
	}
	if !severalTags {
		return nil
	}
	return lead
}

// slotOf returns the slot by which a key is routed, which is 0 outside Cluster.
func (s *Store) slotOf(key keys.Key) uint16 {
	if !s.isCluster() {
		return 0
	}
	return slotOf(key)
}

func (s *Store) isCluster() bool { return s.options.Mode == Cluster }

// now is the time by which the edges of calendar windows are chosen.
func (s *Store) now() algorithms.Micros {
	if s.options.Now != nil {
		return algorithms.At(s.options.Now())
	}
	return algorithms.At(time.Now())
}
