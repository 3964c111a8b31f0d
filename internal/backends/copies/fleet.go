package copies

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/keys"
)

const (
	announceEvery = 500 * time.Millisecond
	// allowanceTTL is how long after an announcement a replica may go on using its allowances.
	allowanceTTL = 1500 * algorithms.Millisecond
	// announcementTTL is how long a silent replica still counts as one of the fleet, and how long a
	// new one goes without allowances. By then any that were too large have ended and been delivered.
	announcementTTL = 3 * algorithms.Second
	// maxCleared bounds the counters that one announcement names. The oldest are left out.
	maxCleared = 2000
)

// fleet is what a replica tells the others through Redis, and what it knows of them.
type fleet struct {
	// size is the number of replicas, this one included. It keeps its value through an outage.
	size int
	// sizeSeen is when there were last that many announcements.
	sizeSeen algorithms.Micros
	// cleared has the counters that operators have lately cleared through this replica.
	cleared []cleared
	// The replica has been announced without a break from steadySince to lastAnnounced.
	steadySince, lastAnnounced algorithms.Micros

	// announcing is locked during an announcement. It guards the fields below, and the store's lock
	// those above.
	announcing sync.Mutex
	isUp       bool
	hasLeft    bool
}

// announcement is what a replica tells the others, as JSON.
type announcement struct {
	Cleared []cleared `json:"cleared,omitempty"`
}

// cleared is a reset or an unban. The other replicas' copies must not go on refusing its caller.
type cleared struct {
	// Key is in hexadecimal.
	Key string `json:"key"`
	// Usage is set if that was cleared too, and not only a ban.
	Usage bool `json:"usage,omitempty"`
	// At is by Redis's clock, and noted by the replica's.
	At    algorithms.Micros `json:"at"`
	noted algorithms.Micros
}

func (f *fleet) noteCleared(ch *backends.Charge, now algorithms.Micros) {
	if len(f.cleared) == maxCleared {
		f.cleared = f.cleared[1:]
	}
	f.cleared = append(f.cleared, cleared{Key: hex.EncodeToString(ch.Key[:]), Usage: clearsUsage(ch.Op), At: ch.Now, noted: now})
}

func (s *Store) keepAnnouncing(ctx context.Context) {
	failing := false
	tick := time.Tick(announceEvery)
	for {
		err := s.Announce(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn("cannot announce this replica to the others", zap.Error(err))
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// Announce tells the other replicas of this one, and learns of them.
func (s *Store) Announce(ctx context.Context) error {
	s.fleet.announcing.Lock()
	defer s.fleet.announcing.Unlock()
	if s.fleet.hasLeft {
		return nil
	}
	own, err := json.Marshal(s.ownAnnouncement())
	if err != nil {
		return err
	}
	sent := s.clock()
	texts, err := s.remote.Announce(ctx, s.name(), string(own), announcementTTL.Duration())
	s.fleet.isUp = err == nil
	if err != nil {
		return err
	}

	all := make([]announcement, len(texts))
	for i, text := range texts {
		_ = json.Unmarshal([]byte(text), &all[i]) // one that cannot be read is still a replica
	}
	s.learnOfFleet(all, trip{sent: sent, received: s.clock()})
	return nil
}

// leaveFleet takes the announcement down, unless Redis would keep it waiting. It expires anyway.
func (s *Store) leaveFleet() {
	if !s.fleet.announcing.TryLock() {
		return
	}
	defer s.fleet.announcing.Unlock()
	s.fleet.hasLeft = true
	if s.fleet.isUp {
		_, _ = s.remote.Announce(context.Background(), s.name(), "", 0)
	}
}

func (s *Store) name() string { return hex.EncodeToString(s.id[:8]) }

func (s *Store) ownAnnouncement() announcement {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.fleet
	if f.isSteady() {
		heardByAll := f.lastAnnounced - announcementTTL
		f.cleared = slices.DeleteFunc(f.cleared, func(c cleared) bool { return c.noted < heardByAll })
	}
	return announcement{Cleared: slices.Clone(f.cleared)}
}

func (s *Store) learnOfFleet(all []announcement, t trip) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fleet.count(len(all), t)
	for _, a := range all {
		for _, c := range a.Cleared {
			s.learnOfCleared(c)
		}
	}
}

// count takes in the number of announcements. The fleet shrinks only after a while, since Redis
// may have lost some of them.
func (f *fleet) count(announced int, t trip) {
	if t.received-f.lastAnnounced > announcementTTL {
		f.steadySince = t.received
	}
	f.lastAnnounced = t.sent
	hasShrunk := f.isSteady() && t.received-f.sizeSeen >= announcementTTL
	if announced >= f.size || hasShrunk {
		f.size = max(announced, 1)
		f.sizeSeen = t.received
	}
}

// grantsAllowances reports whether this replica knows of all the others, and they of it.
func (f *fleet) grantsAllowances(now algorithms.Micros) bool {
	return f.isSteady() && now-f.lastAnnounced < allowanceTTL
}

// isSteady reports whether the replica has been announced for long enough to have heard all the others.
func (f *fleet) isSteady() bool {
	return f.lastAnnounced-f.steadySince >= announcementTTL
}

func (s *Store) learnOfCleared(c cleared) {
	key, err := hex.DecodeString(c.Key)
	if err != nil || len(key) != len(keys.Key{}) {
		return
	}
	entry := s.copies.Find(keys.Key(key))
	if entry != nil && entry.Value.snapshot.Now < c.At {
		entry.Value.clear(c.Usage)
	}
}
