package routing

import (
	"cmp"
	"context"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// maxCallSize is the size at which a script call stops taking in jobs. A script blocks its node.
const maxCallSize = 256

// These are about how long Redis works on a script call, and on each unit of its size. That part
// of a round trip says nothing of how far away the node is.
const (
	workPerCall = 20 * time.Microsecond
	workPerSize = 4 * time.Microsecond
)

// flusher is a connection and the working memory for one flush at a time.
type flusher struct {
	client *goredis.Client
	codec  Codec
	batch  []Job
	calls  []scriptCall
	// loaded has the scripts that the server is believed to have.
	loaded map[*Script]bool
}

// newFlusher returns a flusher that is not yet connected.
func (n *Node) newFlusher() *flusher {
	return &flusher{client: n.router.dialer.client(n.addr), codec: n.router.config.NewCodec(), loaded: map[*Script]bool{}}
}

func (f *flusher) close() { _ = f.client.Close() } // nothing is under way on it

// reset lets go of the last flush's jobs.
func (f *flusher) reset() {
	clear(f.batch)
	f.batch = f.batch[:0]
	clear(f.calls)
	f.calls = f.calls[:0]
}

// scriptCall is one command of a pipeline.
type scriptCall struct {
	jobs   []Job
	script *Script
	cmd    *goredis.StringCmd
}

// flush sends the batch of a flusher from [Node.startFlush], and gives the flusher back. Any
// goroutine may call it.
func (n *Node) flush(f *flusher) {
	if jobs := dropAbandoned(f.batch); len(jobs) > 0 {
		n.send(f, jobs)
	}
	f.reset()
	n.pool.put(f)
}

// send sends jobs as one pipeline, in as few script calls as their routes allow, and finishes them.
func (n *Node) send(f *flusher, jobs []Job) {
	slices.SortStableFunc(jobs, bySlotAndLane)

	ctx := context.Background() // no one caller's deadline may cut off the others
	pipeline := f.client.Pipeline()
	f.codec.Reset()
	total := 0
	for len(jobs) > 0 {
		count, size := nextCall(jobs)
		f.addCall(ctx, pipeline, jobs[:count])
		jobs = jobs[count:]
		total += size
	}

	n.exec(ctx, pipeline, len(f.calls), total)
	for _, call := range f.calls {
		n.finishCall(f, call)
	}
}

// exec makes a round trip. It tells the pool how long that took, less the work that Redis had to do.
func (n *Node) exec(ctx context.Context, pipeline goredis.Pipeliner, calls, size int) {
	start := time.Now()
	_, err := pipeline.Exec(ctx) // each command has its own error too
	took := time.Since(start)

	if err == nil || isReply(err) {
		work := time.Duration(calls)*workPerCall + time.Duration(size)*workPerSize
		n.pool.noteReply(took - work)
	}
	if onFlush := n.router.config.OnFlush; onFlush != nil {
		onFlush(size, took)
	}
}

// dropAbandoned finishes the jobs that are no longer wanted, and returns the others in the same memory.
func dropAbandoned(jobs []Job) []Job {
	wanted := jobs[:0]
	for _, job := range jobs {
		if err := job.Abandoned(); err != nil {
			job.Finish(Result{Fate: NeverRan, Err: err})
		} else {
			wanted = append(wanted, job)
		}
	}
	return wanted
}

func bySlotAndLane(a, b Job) int {
	x, y := a.route(), b.route()
	if x.Slot != y.Slot {
		return cmp.Compare(x.Slot, y.Slot)
	}
	return cmp.Compare(x.Lane, y.Lane)
}

// nextCall returns how many of the first jobs go in one script call, and their size.
func nextCall(jobs []Job) (count, size int) {
	first := jobs[0].route()
	for _, job := range jobs {
		route := job.route()
		if size >= maxCallSize || !first.canShareCall(route) {
			break
		}
		count++
		size += route.Size
	}
	return count, size
}

// addCall adds one script call for the jobs to a pipeline.
func (f *flusher) addCall(ctx context.Context, pipeline goredis.Pipeliner, jobs []Job) {
	script, args := f.codec.Encode(jobs)
	// After a SCRIPT FLUSH, a job could use up its resends on connections that have not noticed yet.
	if f.loaded[script] && !slices.ContainsFunc(jobs, isOftenResent) {
		args[0], args[1] = "EVALSHA", script.sha
	} else {
		args[0], args[1] = "EVAL", script.source
		f.loaded[script] = true
	}
	if jobs[0].route().asking {
		pipeline.Do(ctx, "ASKING")
	}
	cmd := goredis.NewStringCmd(ctx, args...)
	_ = pipeline.Process(ctx, cmd) // this only queues it
	f.calls = append(f.calls, scriptCall{jobs: jobs, script: script, cmd: cmd})
}

func isOftenResent(job Job) bool { return job.route().resends > maxResends/2 }

// finishCall gives a call's jobs their reply, or deals with its error.
func (n *Node) finishCall(f *flusher, call scriptCall) {
	reply, err := call.cmd.Result()
	if err == nil {
		err = f.codec.Decode(call.jobs, reply)
	}
	if err != nil {
		n.handleError(f, call, err)
		return
	}
	for _, job := range call.jobs {
		job.Finish(Result{Fate: Answered})
	}
}
