package redis

import (
	"sync/atomic"
	"time"
)

// fullFor is how long after Redis has run out of memory the scripts include lua/full.lua. That
// file finds out for itself whether its node is full, so including it needlessly costs only time.
const fullFor = time.Second

// fullness remembers that some node has lately been out of memory.
type fullness struct {
	noticed atomic.Bool
}

func (f *fullness) notice() {
	if f.noticed.CompareAndSwap(false, true) {
		time.AfterFunc(fullFor, func() { f.noticed.Store(false) })
	}
}

func (f *fullness) isLikely() bool { return f.noticed.Load() }

// resendToFull sends a group again, to a script that works while Redis is out of memory.
func (g *group) resendToFull() {
	store := g.round.store
	store.full.notice()
	g.metFull = true
	g.Lane = g.chooseLane()
	store.router.Send(g)
}
