package routing

import (
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// Job is work on the keys of one slot, which one script call can do. A type becomes a Job by
// embedding a [Route].
//
// A job that has been sent ends in one of three ways: it is finished, split or trimmed away.
// The router does not touch it after that, so it can be reused.
type Job interface {
	route() *Route

	// Trim is called just before the job goes to Redis. It returns the job itself, a job with
	// the part that is still wanted, or nil.
	Trim() Job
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
	// Sent and Received are the start and end of the round trip, if the job was answered.
	Sent, Received time.Time
	// Err is why the job was not answered.
	Err error
	// WaitFor is the failed or overloaded node that could not take a job which never ran. It is
	// nil if waiting for a node would not help.
	WaitFor *Node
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

// Backlog has jobs that never ran and wait for a node. It is called from every node's goroutine.
type Backlog interface {
	// Next appends to batch a few jobs for a healthy node. It is called before every flush, and
	// after [Node.Wake].
	Next(n *Node, batch []Job) []Job
	// Reassign gives other nodes the jobs whose slots n no longer owns. It is called now and then
	// while n has failed, and once when it has left.
	Reassign(n *Node)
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
