package routing

import (
	goredis "github.com/redis/go-redis/v9"
)

// Job is work on the keys of one slot, which one script call can do. A type becomes a Job by
// embedding a [Route].
//
// A job that has been sent is either finished or split. The router does not touch it after that,
// so it can be reused.
type Job interface {
	route() *Route

	// Abandoned is called just before the job goes to Redis. It returns why the job is no longer
	// wanted, or nil.
	Abandoned() error
	// Split returns a job for each key, with its OnlyKey set. While a slot migrates, one script
	// call can reach only one of its keys.
	Split() []Job
	// ProbeKey returns a key in the job's slot that may be written to test a node.
	ProbeKey() string
	// Finish tells the job what became of it. It must not block.
	Finish(Result)
}

// Route is what the router knows about a job. Jobs share a script call only if they have the
// same Slot, Lane and OnlyKey.
type Route struct {
	// Slot is 0 outside Cluster.
	Slot uint16
	// Lane keeps apart jobs that need different scripts.
	Lane uint8
	// OnlyKey is empty unless the job came from a Split. Then it identifies the job's key.
	OnlyKey string
	// Size is the job's weight in the bounds on queues, flushes and script calls.
	Size int

	// resends counts the times that Redis has sent the job back.
	resends uint8
	// asking is set for the node that a migrating slot's keys have moved to.
	asking bool
}

func (r *Route) route() *Route { return r }

func (r *Route) canShareCall(other *Route) bool {
	return r.Slot == other.Slot && r.Lane == other.Lane && r.OnlyKey == other.OnlyKey && r.asking == other.asking
}

// Fate says whether a job ran.
type Fate uint8

const (
	// Answered means that the job ran, and that its reply has been decoded.
	Answered Fate = iota
	// NeverRan means that the job surely changed nothing, so it is safe to send it again.
	NeverRan
	// MayHaveRun means that nobody knows.
	MayHaveRun
)

// Result is what became of a job.
type Result struct {
	Fate Fate
	// Err is why the job was not answered.
	Err error
}

// Codec turns jobs into script calls, and replies into the jobs' own results. Each connection has
// one, which serves one flush at a time.
type Codec interface {
	// Reset starts a flush. Whatever Encode has returned is no longer in use.
	Reset()
	// Encode returns one call for all the jobs. The arguments are those of EVAL, with the first
	// two, the command and the script, left for the router to fill in.
	Encode(jobs []Job) (script *Script, args []any)
	// Decode takes in the reply to such a call. It may return [ErrSendAgain].
	Decode(jobs []Job, reply string) error
}

// Script is a Lua script that replies with a string.
type Script struct {
	// These strings are stored as interfaces, so that passing them does not allocate.
	source, sha any
}

// NewScript returns the script with this text.
func NewScript(source string) *Script {
	return &Script{source: source, sha: goredis.NewScript(source).Hash()}
}
