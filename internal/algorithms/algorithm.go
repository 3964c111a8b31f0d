package algorithms

import "slices"

// Algorithm is a way to count. Its numbers are part of the stored format.
//
// Like ops, algorithms are told apart by their methods or by a switch that names them all.
type Algorithm uint8

// The algorithms.
const (
	FixedWindow Algorithm = iota
	SlidingWindow
	SlidingLog
	TokenBucket
	LeakyBucket

	// AlgorithmCount is the number of algorithms.
	AlgorithmCount = iota
)

type algorithmTraits struct {
	name     string
	maxCount int64
	// isBucket means that it refills continuously and has a Burst.
	isBucket bool
	// restarts means that all usage lapses at the end of a window.
	restarts bool
	// queues means that an admitted take has to wait for its turn.
	queues bool
	// keepsLog means that a counter has a Log, which its readings only sum up.
	keepsLog bool
	arithmetic
}

// The type makes a missing row a compile error.
var algorithms [AlgorithmCount]algorithmTraits = [...]algorithmTraits{
	FixedWindow:   {name: "fixed_window", maxCount: MaxCount, restarts: true, arithmetic: &fixedWindow{}},
	SlidingWindow: {name: "sliding_window", maxCount: MaxCount, arithmetic: &slidingWindow{}},
	SlidingLog:    {name: "sliding_log", maxCount: MaxLogCount, keepsLog: true, arithmetic: &slidingLog{}},
	TokenBucket:   {name: "token_bucket", maxCount: MaxCount, isBucket: true, arithmetic: &bucket{}},
	LeakyBucket:   {name: "leaky_bucket", maxCount: MaxCount, isBucket: true, queues: true, arithmetic: &bucket{}},
}

// arithmetic is how one algorithm counts.
type arithmetic interface {
	// These work on a counter. The algorithm's Lua file translates them.

	// advance lets time pass, and notices a clock that has [steppedBack].
	advance(c *Counter, ch *Charge, now Micros)
	// add charges a cost above zero.
	add(c *Counter, ch *Charge, now Micros)
	// refund gives back cost, or all the usage if that is less. The newest goes first.
	refund(c *Counter, l *Limit, cost int64, now Micros)
	// undo gives back the take that ch.Mark names, if it still counts.
	undo(c *Counter, ch *Charge, now Micros)
	// backfill adds a cost above zero where ch.Mark says, if it still counts there.
	backfill(c *Counter, ch *Charge, now Micros)
	// startFrom gives an unused counter the usage of another.
	startFrom(c, other *Counter)
	// read fills in the State of r, which has its Verdict.
	read(c *Counter, ch *Charge, r *Reading)
	// expiry returns the moment from which the usage no longer matters.
	expiry(c *Counter, l *Limit) Micros

	// These interpret the numbers of a reading.

	// usage returns the part of the capacity that is not available now.
	usage(s *State, l *Limit, now Micros) int64
	// fitsAt returns the first moment at which ch, which needs no more than the capacity, fits.
	fitsAt(s *State, ch *Charge) Micros
	// resetAt returns when the window ends, or a log or bucket has all its room back.
	resetAt(s *State, l *Limit) Micros
	// mark returns what undo needs to find the take that left s.
	mark(s *State, l *Limit) Micros
}

func (a Algorithm) arithmetic() arithmetic { return algorithms[a].arithmetic }

// Names returns the algorithms as limit files spell them, in the order of their numbers.
func Names() []string {
	names := make([]string, len(algorithms))
	for i := range algorithms {
		names[i] = algorithms[i].name
	}
	return names
}

// Named returns the algorithm that limit files call name.
func Named(name string) (Algorithm, bool) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return 0, false
	}
	return Algorithm(i), true
}

func (a Algorithm) String() string { return algorithms[a].name }

// IsBucket reports whether a refills continuously and has a Burst.
func (a Algorithm) IsBucket() bool { return algorithms[a].isBucket }

// Restarts reports whether all usage lapses at the end of a window.
func (a Algorithm) Restarts() bool { return algorithms[a].restarts }

// KeepsLog reports whether a counter stores every charge.
func (a Algorithm) KeepsLog() bool { return algorithms[a].keepsLog }

// Queues reports whether an admitted take has to wait for its turn.
func (a Algorithm) Queues() bool { return algorithms[a].queues }

// MaxCount returns the largest Count that a can have.
func (a Algorithm) MaxCount() int64 { return algorithms[a].maxCount }
