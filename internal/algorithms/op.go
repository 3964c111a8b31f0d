package algorithms

// Op is what a charge does to its counter. The Lua uses the same numbers.
//
// Code tells ops apart by their [OpTraits] or by a switch that names them all, never with ==.
// The linter holds it to that, so a new op cannot pass for an old one.
type Op uint8

const (
	// Take adds the cost if it fits and its request is admitted.
	Take Op = iota
	// Track adds the cost if its request is admitted, whether it fits or not.
	Track
	// Record adds the cost whatever happens, even past the limit.
	Record
	// Peek says whether the cost would fit.
	Peek
	// Refund gives the cost back, never below zero.
	Refund
	// Undo gives back the take that Mark names, unless its window, entry or turn has passed.
	Undo
	// Inspect reads the counter.
	Inspect
	// Reset forgets the usage and any ban.
	Reset
	// Unban forgets any ban.
	Unban
	// Backfill adds a cost that was admitted earlier, where Mark says that it belongs. It adds
	// nothing if that window or entry has passed.
	Backfill
	// Pardon takes back the strike that a take earned at Mark, and any ban that has begun since.
	Pardon

	// OpCount is the number of ops.
	OpCount = iota
)

// OpTraits is what code outside the arithmetic needs to know about an op.
type OpTraits struct {
	Name string
	// Judged means that the charge gets a verdict on whether it fits.
	Judged bool
	// Deferred means that the cost is kept only if the whole request is admitted.
	Deferred bool
	// Forced means that the cost is kept even if it does not fit.
	Forced bool
	// GivesBack means that the cost is taken off the usage.
	GivesBack bool
	// Clears means that it is an operator's, and makes the counter forget something.
	Clears bool
	// ReadOnly means that the counter is left as it was.
	ReadOnly bool
}

// The type makes a missing row a compile error.
var opTraits [OpCount]OpTraits = [...]OpTraits{
	Take:     {Name: "take", Judged: true, Deferred: true},
	Track:    {Name: "track", Judged: true, Deferred: true, Forced: true},
	Record:   {Name: "record", Judged: true, Forced: true},
	Peek:     {Name: "peek", Judged: true, ReadOnly: true},
	Refund:   {Name: "refund", GivesBack: true},
	Undo:     {Name: "undo", GivesBack: true},
	Inspect:  {Name: "inspect", ReadOnly: true},
	Reset:    {Name: "reset", Clears: true},
	Unban:    {Name: "unban", Clears: true},
	Backfill: {Name: "backfill"},
	Pardon:   {Name: "pardon"},
}

// Traits returns the traits of op, which are read-only.
func (op Op) Traits() *OpTraits { return &opTraits[op] }

func (op Op) String() string { return opTraits[op].Name }

// MayAdd reports whether the op can add its cost to a counter.
func (t *OpTraits) MayAdd() bool { return t.Deferred || t.Forced }

// KeepsCost reports whether a judged charge adds its cost to its counter.
func (t *OpTraits) KeepsCost(verdict Verdict, admitted bool) bool {
	if !t.Deferred {
		return t.Forced
	}
	return admitted && (t.Forced || verdict == Fits)
}
