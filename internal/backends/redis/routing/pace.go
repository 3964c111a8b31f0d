package routing

import (
	"slices"
	"time"
)

const (
	// minFarDistance is the round trip from which a node is far. A nearer one gets one flush at a
	// time, which makes the largest batches, and a job that waits for two round trips is still quick.
	minFarDistance = 800 * time.Microsecond
	// maxFlushes bounds the flushes under way to a far node, and so its connections.
	maxFlushes = 16
	// Flushes that overlap start usualGap apart, unless that would make under minFlushes or over
	// maxFlushes in a round trip.
	usualGap   = time.Millisecond
	minFlushes = 4
	// recentTrips is how many round trips in a row must be long before a node counts as far. A busy
	// machine can delay dozens.
	recentTrips = 128
)

// pace decides when a node's next flush may start. Flushes to a far node are spread evenly over a
// round trip, so that a job waits for little more than its own.
type pace struct {
	// distance is the shortest of the recent round trips, which leaves out most of the time that
	// they spent waiting for a busy machine.
	distance time.Duration
	trips    []time.Duration // oldest first

	underWay  int
	lastStart time.Time
	// silentSince is when the node last answered, or was given a flush after being idle.
	silentSince time.Time
}

// width returns how many flushes may be under way at once.
func (p *pace) width() int {
	if p.distance < minFarDistance {
		return 1
	}
	return min(2*int(p.distance/p.gap()), maxFlushes) // twice, since a reply may be slow
}

// gap returns the time between the starts of flushes to a far node.
func (p *pace) gap() time.Duration {
	return max(min(usualGap, p.distance/minFlushes), p.distance/maxFlushes)
}

// nextStart returns the earliest time for another flush, or false if it must wait for a reply.
func (p *pace) nextStart(now time.Time) (time.Time, bool) {
	if p.underWay == 0 {
		return now, true
	}
	// Nobody will know the fate of what is sent to a frozen node, so a silent one gets no more.
	silent := now.Sub(p.silentSince) > 2*p.distance
	if silent || p.underWay >= p.width() {
		return time.Time{}, false
	}
	return p.lastStart.Add(p.gap()), true
}

func (p *pace) start(now time.Time) {
	if p.underWay == 0 {
		p.silentSince = now
	}
	p.underWay++
	p.lastStart = now
}

func (p *pace) end() { p.underWay-- }

// noteReply takes in a round trip that has just ended.
func (p *pace) noteReply(now time.Time, trip time.Duration) {
	if len(p.trips) == recentTrips {
		p.trips = slices.Delete(p.trips, 0, 1)
	}
	p.trips = append(p.trips, trip)
	p.distance = slices.Min(p.trips)
	p.silentSince = now
}
