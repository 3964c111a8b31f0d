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
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
	"github.com/rlsd/rlsd/internal/keys"
)

// Why a charge got no answer.
var (
	ErrTimeout     = errors.New("no answer from Redis in time")
	ErrUnavailable = routing.ErrUnavailable
)

// Store is a [backends.Remote] on Redis.
type Store struct {
	options   Options
	log       *zap.Logger
	router    *routing.Router
	backlog   *backlog
	observers []func(backends.Report)
	rounds    sync.Pool

	lostRecords atomic.Int64
}

// New returns a store that connects in the background, so Redis need not be up yet. It
// fails if the options are wrong, or if Redis answers and shows the mode or password to be.
func New(ctx context.Context, options Options, log *zap.Logger) (*Store, error) {
	if strings.ContainsAny(options.Prefix, "{}") {
		return nil, fmt.Errorf("--redis-prefix %q has a brace, which would choose the cluster slot", options.Prefix)
	}
	s := &Store{options: options, log: log}
	s.backlog = newBacklog(s)
	s.rounds.New = func() any { return newRound(s) }

	router, err := routing.New(ctx, routing.Config{
		Connection: options.connection(),
		NewCodec:   func() routing.Codec { return newCodec(s) },
		Backlog:    s.backlog,
		ProbeKey:   probeKey(options.Prefix, keys.Key{}),
		OnFlush:    options.OnFlush,
		Now:        s.clock,
		Log:        log,
	})
	if err != nil {
		return nil, err
	}
	s.router = router
	return s, nil
}

// Close sends what is queued for healthy nodes and disconnects.
func (s *Store) Close() {
	s.router.Close()
	if lost := s.lostRecords.Load(); lost > 0 {
		s.log.Warn("some records may never have reached Redis", zap.Int64("records", lost))
	}
}

// Stats returns the figures that this store knows: its nodes and its lost records.
func (s *Store) Stats() backends.Stats {
	stats := backends.Stats{LostRecords: s.lostRecords.Load()}
	for _, n := range s.router.Owners() {
		node := backends.NodeStats{Addr: n.Addr(), Err: n.Err(), HeldRecords: s.backlog.heldFor(n)}
		eviction := n.Eviction()
		node.EvictionPolicy = eviction.Policy
		node.EvictionErr = eviction.Err
		stats.Nodes = append(stats.Nodes, node)
	}
	return stats
}

// Observe implements [backends.Remote].
func (s *Store) Observe(report func(backends.Report)) { s.observers = append(s.observers, report) }

// Apply implements [backends.Store]. It waits for the timeout of its options, or until
// shortly before ctx's deadline. Records, refunds and undos are sent even after that.
func (s *Store) Apply(ctx context.Context, requests []backends.Request) {
	deadline := s.deadline(ctx)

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

	backends.UndoRefused(requests, func(undos []backends.Request) { s.applyUntried(ctx, undos, deadline) })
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

// report passes on the final fate of some charges. Every charge of a group gets here once.
func (s *Store) report(report backends.Report) {
	if len(report.Charges) == 0 {
		return
	}
	if report.Fate != backends.Answered {
		s.countLostRecords(report.Charges)
	}
	for _, observe := range s.observers {
		observe(report)
	}
}

// drop gives up on charges that have not run.
func (s *Store) drop(charges []backends.Charge) {
	s.report(backends.Report{Charges: charges, Fate: backends.NeverRan})
}

func (s *Store) countLostRecords(charges []backends.Charge) {
	for i := range charges {
		traits := charges[i].Op.Traits()
		isRecord := traits.OutlivesCaller && traits.Forced
		if isRecord {
			s.lostRecords.Add(1)
		}
	}
}

func (s *Store) isCluster() bool { return s.options.Mode == Cluster }

// clock is the time by which calendars, round trips and held records are judged.
func (s *Store) clock() time.Time {
	if s.options.Now != nil {
		return s.options.Now()
	}
	return time.Now()
}

func (s *Store) now() algorithms.Micros { return algorithms.At(s.clock()) }
