package routing

import (
	"testing"
	"time"
)

const ms = time.Millisecond

var epoch = time.Unix(0, 0)

func paceAfter(trips ...time.Duration) *pace {
	var p pace
	for _, trip := range trips {
		p.noteReply(epoch, trip)
	}
	return &p
}

// startsWithoutReplies returns when flushes start, if jobs arrive at each interval for a second and
// the node answers none.
func startsWithoutReplies(p *pace, interval time.Duration) (starts []time.Duration) {
	for elapsed := time.Duration(0); elapsed < time.Second; elapsed += interval {
		now := epoch.Add(elapsed)
		if due, ok := p.nextStart(now); ok && !due.After(now) {
			p.start(now)
			starts = append(starts, elapsed)
		}
	}
	return starts
}

func TestFlushesThatANodeGetsBeforeItAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		pace     *pace
		interval time.Duration
		flushes  int
		last     time.Duration
	}{
		"one if it is near":                   {paceAfter(ms / 10), ms / 100, 1, 0},
		"one if it is near but has been busy": {paceAfter(ms/10, 30*ms, 30*ms, 30*ms), ms / 100, 1, 0},
		"spread over a long round trip":       {paceAfter(32 * ms), ms / 100, maxFlushes, 30 * ms},
		"a few in a short one":                {paceAfter(ms), ms / 100, 2 * minFlushes, 7 * ms / 4},
		"none once it is silent":              {paceAfter(15 * ms), 20 * ms, 2, 20 * ms},
	} {
		starts := startsWithoutReplies(c.pace, c.interval)
		if len(starts) != c.flushes || starts[len(starts)-1] != c.last {
			t.Errorf("%s: flushes start at %v, want %d with the last at %v", name, starts, c.flushes, c.last)
		}
	}
}

func TestNodeIsFarOnlyWhileAllItsRecentTripsAreLong(t *testing.T) {
	p := paceAfter(ms / 10)
	for trips := range recentTrips {
		if p.width() != 1 {
			t.Fatalf("far after only %d long trips", trips)
		}
		p.noteReply(epoch, 15*ms)
	}
	if p.width() != maxFlushes {
		t.Error("still near after a run of long trips")
	}
	p.noteReply(epoch, ms/10)
	if p.width() != 1 {
		t.Error("still far after a short trip")
	}
}
