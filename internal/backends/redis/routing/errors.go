package routing

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// maxResends bounds how often one job is sent again, as after a redirection.
const maxResends = 8

// ErrSendAgain is how a [Codec] says that a script changed nothing, and that the jobs should be
// encoded and sent again.
var ErrSendAgain = errors.New("the script declined the call")

// handleError sends a call's jobs again if Redis only wants them elsewhere or in another form.
// Otherwise it fails them.
func (n *Node) handleError(f *flusher, call scriptCall, err error) {
	resend := n.prepareResend(f, call, err)
	if resend == nil {
		n.failCall(call, err)
		return
	}
	for _, job := range call.jobs {
		route := job.route()
		route.resends++
		if route.resends <= maxResends {
			resend(job)
		} else {
			job.Finish(Result{Fate: NeverRan, Err: n.unavailable(err)})
		}
	}
}

// prepareResend learns what it can from err, and returns how to send a job again. It returns nil
// if that would not help, or not be safe.
func (n *Node) prepareResend(f *flusher, call scriptCall, err error) func(Job) {
	r := n.router
	sendHere := func(job Job) { r.sendTo(n, job) }
	if errors.Is(err, ErrSendAgain) {
		return sendHere
	}
	if goredis.HasErrorPrefix(err, "NOSCRIPT") {
		delete(f.loaded, call.script)
		return sendHere
	}
	if !r.isCluster() {
		return nil
	}

	if addr, ok := goredis.IsMovedError(err); ok {
		r.moveSlot(call.jobs[0].route().Slot, completeAddr(addr, n.addr))
		return r.Send
	}
	if addr, ok := goredis.IsAskError(err); ok {
		target := r.node(completeAddr(addr, n.addr))
		return func(job Job) {
			job.route().asking = true
			r.sendTo(target, job)
		}
	}
	if goredis.IsTryAgainError(err) {
		return r.sendByKey
	}
	return nil
}

// sendByKey sends a job as one part for each of its keys.
func (r *Router) sendByKey(job Job) {
	resends := job.route().resends
	for _, part := range job.Split() {
		part.route().resends = resends
		r.Send(part)
	}
}

// failCall fails a call's jobs. An error about their keys, their slot or the room for them affects
// only them, and any other opens the breaker.
func (n *Node) failCall(call scriptCall, err error) {
	result := Result{Fate: MayHaveRun, Err: n.unavailable(err)}
	if neverRan(err) {
		result.Fate = NeverRan
	}

	badKey := isScriptError(err) && result.Fate == MayHaveRun
	switch {
	case isFull(err):
		result.Err = fmt.Errorf("%w: %s has reached its maxmemory", ErrFull, n.addr)
	case badKey || isUnservedSlot(err):
		r := n.router
		r.config.Log.Error("Redis refused a script call", zap.String("node", n.addr), zap.Error(r.dialer.explain(err)))
		r.requestRefresh()
	default:
		n.openBreaker(err, call.jobs[0].ProbeKey())
	}
	for _, job := range call.jobs {
		job.Finish(result)
	}
}

var (
	// A script meets these errors at its first write or not at all. Redis 6.2 wraps them in other text.
	errorsAtFirstWrite = []string{"OOM", "READONLY", "MISCONF", "NOREPLICAS"}
	// Redis gives these in place of starting a script.
	errorsBeforeScript = []string{
		"LOADING", "BUSY", "CLUSTERDOWN", "MASTERDOWN", "NOAUTH", "WRONGPASS", "NOPERM", "max number of clients",
	}
)

// neverRan reports whether err proves that a script changed nothing.
func neverRan(err error) bool {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Op == "dial"
	}
	if !isReply(err) {
		return false
	}
	if mentions(err, errorsAtFirstWrite...) {
		return true
	}
	return !isScriptError(err) && mentions(err, errorsBeforeScript...)
}

// isReply reports whether err came from the server, and not from the network.
func isReply(err error) bool {
	_, ok := errors.AsType[goredis.Error](err)
	return ok
}

// isScriptError reports whether err was raised inside a script. Every version of Redis then
// names the line, after "user_script" or "script:".
func isScriptError(err error) bool {
	return isReply(err) && mentions(err, "user_script", "script:")
}

// isFull reports whether err says that the server has no memory for a write.
func isFull(err error) bool { return isReply(err) && mentions(err, "OOM") }

// isUnservedSlot reports whether err is about a slot that no node has been given.
func isUnservedSlot(err error) bool { return goredis.HasErrorPrefix(err, "CLUSTERDOWN Hash slot") }

// mentions reports whether the text of err has any of the phrases.
func mentions(err error, phrases ...string) bool {
	text := err.Error()
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
