// Package threads runs a lightly loaded server on one thread.
//
// A call passes through three or four goroutines. With a processor to spare, Go wakes a thread for
// each, which then finds nothing to do. At a few thousand calls a second that is a fifth of the CPU.
package threads

import (
	"context"
	"os"
	"runtime"
	"time"
)

const (
	// interval is how often the load is measured, and so about how long a burst waits for more threads.
	interval = 50 * time.Millisecond
	// The process gets all its threads once it uses over busy of a core in one interval. It goes back
	// to one when it has used under calm in each of calmIntervals.
	busy          = 0.8
	calm          = 0.6
	calmIntervals = 20
)

// Fit sets GOMAXPROCS to 1 while the load is light, and to Go's default otherwise, until ctx ends. It
// does nothing if the variable GOMAXPROCS is set.
func Fit(ctx context.Context) {
	used, known := cpuTime()
	if !known || os.Getenv("GOMAXPROCS") != "" {
		return
	}
	defer runtime.SetDefaultGOMAXPROCS()

	var load load
	measured := time.Now()
	tick := time.Tick(interval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		usedBefore, measuredBefore := used, measured
		used, _ = cpuTime()
		measured = time.Now()

		wasLight := load.isLight
		load.add(used-usedBefore, measured.Sub(measuredBefore))
		if load.isLight && !wasLight {
			runtime.GOMAXPROCS(1)
		} else if wasLight && !load.isLight {
			runtime.SetDefaultGOMAXPROCS()
		}
	}
}

// load is what the last intervals say of a process's work.
type load struct {
	isLight bool
	calmFor int // intervals
}

// add takes in an interval. One that has ended late shows a thread that cannot keep up, even if
// other processes have kept it from using much CPU.
func (l *load) add(used, elapsed time.Duration) {
	cores := used.Seconds() / elapsed.Seconds()
	switch {
	case cores > busy || elapsed > 2*interval:
		l.isLight = false
		l.calmFor = 0
	case cores >= calm:
		l.calmFor = 0
	default:
		l.calmFor++
		l.isLight = l.isLight || l.calmFor >= calmIntervals
	}
}
