// Package algorithms is the arithmetic of rate limiting: pure functions of limit, state,
// time and cost.
//
// A [Counter] changes only through [Counter.Check] and [Counter.Commit], which the Lua of the
// Redis store translates. Either way a few numbers come out, a [Reading], and
// [Charge.Answer] alone turns those into what a caller is told.
package algorithms

// These bounds keep every sum below 2^53, so that Lua computes what Go does.
const (
	// MaxCount bounds Count and Burst.
	MaxCount = 1 << 50
	// MaxLogCount bounds the Count of a sliding log, which stores every charge.
	MaxLogCount = 100_000
	// MaxCost is where costs and usage saturate. It never fits.
	MaxCost = 1 << 51
	// MaxPeriod bounds Period, Ban and BanMax.
	MaxPeriod = 10 * Year

	// horizon is where the time to refill a bucket saturates.
	horizon = 50 * Year
)

// Limit is the numbers that a counter must stay within. They may change from one charge to the
// next, except for Algorithm and Period, which are part of the counter's key.
type Limit struct {
	Algorithm Algorithm
	// Count is the cost admitted each Period. Zero refuses everything.
	Count int64
	// Period is a whole number of milliseconds.
	Period Micros
	// Burst is the size of a bucket, at least 1. For a leaky bucket it is the queue plus one.
	Burst int64
	// Calendar, if set, places the edges of a fixed window. Otherwise they are the multiples
	// of Period since the epoch.
	Calendar *Calendar

	// Ban is how long a counter is refused outright once it has refused BanAfter takes
	// within one Period. A Ban of zero means no bans. With a BanAfter of zero a ban stands, but
	// refusals do not count toward another.
	Ban      Micros
	BanAfter int64
	// BanMax, if set, doubles a ban that starts within BanMax of the last one's end, up to
	// BanMax.
	BanMax Micros
}

// Capacity is the largest cost that can ever fit.
func (l *Limit) Capacity() int64 {
	if l.Algorithm.IsBucket() && l.Count > 0 {
		return l.Burst
	}
	return l.Count
}

// WindowEnd returns the end of the window that contains now.
func (l *Limit) WindowEnd(now Micros) Micros {
	if l.Calendar != nil {
		return l.Calendar.Edge(now, 1)
	}
	return now - now%l.Period + l.Period
}

// LapsesAt returns when a cost that was charged at some moment stops counting in a window or log.
func (l *Limit) LapsesAt(charged Micros) Micros {
	if l.Algorithm.Restarts() {
		return l.WindowEnd(charged)
	}
	return charged + l.Period
}

// slicesPerPeriod is how finely a replica keeps the times of costs that Redis does not have.
const slicesPerPeriod = 32

// SameSlice reports whether costs charged at two moments may be kept as one, at the later moment.
// They then count for a thirty-second of a period too long at most, and in the right window.
func (l *Limit) SameSlice(a, b Micros) bool {
	if l.Algorithm.Restarts() {
		return l.WindowEnd(a) == l.WindowEnd(b)
	}
	return a*slicesPerPeriod/l.Period == b*slicesPerPeriod/l.Period
}
