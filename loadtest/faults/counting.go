package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/testenv/fleet"
)

const (
	replicaCount = 3
	// Traffic starts warmUp before an outage. Redis is read catchUp after it, and traffic goes on
	// for coolDown more.
	warmUp   = 5 * time.Second
	catchUp  = 2 * time.Second
	coolDown = 5 * time.Second

	quota     = 1000
	quotaUsed = 990

	maxPastQuota = 13
	maxFlood     = 120
	// maxUnderWay is the calls of one caller that can be under way as Redis fails: one on each replica.
	maxUnderWay = replicaCount
)

var countingLimits = fleet.InEachAlgorithm("quota", quota, fleet.Decade) +
	fleet.InEachAlgorithm("roomy", 50_000, fleet.Decade) +
	fleet.InEachAlgorithm("second", 100, "1s") +
	fleet.InEachAlgorithm("minute", 600, "1m")

// caller makes one call after another, to each of its replicas in turn.
type caller struct {
	attributes map[string]string
	replicas   []*fleet.Replica
	perSecond  int
	// deadline, unless zero, bounds each call. One that misses it is not counted as admitted.
	deadline time.Duration

	mu       sync.Mutex
	calls    int
	admitted []time.Time
}

func (c *caller) call() {
	admitted := c.take(c.replicas[c.calls%len(c.replicas)])
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls++
	if admitted {
		c.admitted = append(c.admitted, time.Now())
	}
}

func (c *caller) take(replica *fleet.Replica) (admitted bool) {
	if c.deadline == 0 {
		return replica.Take(c.attributes).GetAllowed()
	}
	answer, err := replica.TakeWithin(c.deadline, c.attributes)
	return err == nil && answer.GetAllowed()
}

// run calls until ctx ends. It does not make up for the time that it has spent waiting.
func (c *caller) run(ctx context.Context) {
	ticks := time.Tick(time.Second / time.Duration(c.perSecond))
	for ctx.Err() == nil {
		c.call()
		<-ticks
	}
}

func (c *caller) totals() (admitted, refused int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.admitted), c.calls - len(c.admitted)
}

// busiestSecond returns the most that was admitted in one second of the clock, after from.
func (c *caller) busiestSecond(from time.Time) (most int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	bySecond := map[int64]int{}
	for _, at := range c.admitted {
		if at.After(from) {
			bySecond[at.Unix()]++
			most = max(most, bySecond[at.Unix()])
		}
	}
	return most
}

// miscount returns how far Redis is above or below what the caller has been admitted so far.
func (c *caller) miscount(t testenv.TB, reader *fleet.Replica) int {
	least, _ := c.totals()
	usage, err := reader.Usage(c.attributes)
	if err != nil {
		t.Fatalf("%v", err)
	}
	most, _ := c.totals()
	most++ // a call may be in flight
	used := int(usage.Used)
	return used - min(max(used, least), most)
}

// cast is the callers of one algorithm.
type cast struct {
	algorithm string
	// nearQuota has used nearly all of its quota before the outage, and steady has plenty left.
	nearQuota, steady *caller
	// These call at half their rate.
	onOne, onAll []*caller
	flood        *caller

	miscounts [2]int // of nearQuota and steady
}

func (s *settings) newCast(algorithm string, all []*fleet.Replica) *cast {
	newCaller := func(limit, user string, replicas []*fleet.Replica, perSecond int) *caller {
		return &caller{attributes: fleet.Caller(limit, algorithm, user), replicas: replicas, perSecond: perSecond}
	}
	flood := newCaller("second", "flood", all, 400)
	flood.deadline = s.Deadline // a flood that waited for a frozen Redis would let its bucket refill
	return &cast{
		algorithm: algorithm,
		nearQuota: newCaller("quota", "a", all, 15),
		steady:    newCaller("roomy", "a", all, 15),
		onOne:     []*caller{newCaller("second", "one", all[:1], 50), newCaller("minute", "one", all[:1], 5)},
		onAll:     []*caller{newCaller("second", "all", all, 50), newCaller("minute", "all", all, 5)},
		flood:     flood,
	}
}

// measureCounting takes three replicas through one outage, with callers of every algorithm.
func (s *settings) measureCounting(t testenv.TB, out io.Writer, fault testenv.Fault) {
	outage := fault.Stage(t)
	replicas := fleet.Start(t, replicaCount, countingLimits, "--redis", outage.URL)
	var casts []*cast
	for _, algorithm := range algorithms.Names() {
		casts = append(casts, s.newCast(algorithm, replicas))
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	start := func(callers ...*caller) {
		for _, c := range callers {
			running.Go(func() { c.run(ctx) })
		}
	}
	for _, c := range casts {
		for range quotaUsed {
			c.nearQuota.call()
		}
	}
	for _, c := range casts {
		start(c.steady, c.flood)
		start(c.onOne...)
		start(c.onAll...)
	}
	time.Sleep(warmUp)

	began := time.Now()
	outage.Begin()
	for _, c := range casts {
		start(c.nearQuota)
	}
	time.Sleep(s.LongOutage)
	outage.End()
	caughtUp := time.After(catchUp)

	// A new replica has nothing to go by but Redis.
	reader := fleet.Start(t, 1, countingLimits, "--redis", outage.URL)[0]
	<-caughtUp
	for _, c := range casts {
		c.miscounts = [2]int{c.nearQuota.miscount(t, reader), c.steady.miscount(t, reader)}
	}
	time.Sleep(coolDown)
	stop()
	running.Wait()

	fmt.Fprintf(out, "\nThree replicas, with Redis %s for %v.\n\n", fault.Name, s.LongOutage)
	fmt.Fprintln(out, "| Algorithm | Admitted after 990 of 1,000 | Refused at half rate: on one replica; on all "+
		"| Most in a second of a flood on 100/1s | Redis less admitted, 2 s after: that quota; a steady caller |")
	fmt.Fprintln(out, "| --- | --: | --: | --: | --: |")
	fmt.Fprintf(out, "| *bound* | %d | 0; 0 | %d | ±%d |\n", maxPastQuota, maxFlood, maxUnderWay)
	for _, c := range casts {
		c.report(t, out, began)
	}
}

// report prints the cast's row, and fails if it is past a bound.
func (c *cast) report(t testenv.TB, out io.Writer, began time.Time) {
	admitted, _ := c.nearQuota.totals()
	more := admitted - quotaUsed
	onOne, onAll := refusals(c.onOne), refusals(c.onAll)
	flood := c.flood.busiestSecond(began)
	fmt.Fprintf(out, "| %s | %d | %d; %d | %d | %+d; %+d |\n", c.algorithm, more, onOne, onAll, flood, c.miscounts[0], c.miscounts[1])

	if more < 0 || more > maxPastQuota {
		t.Errorf("%s: %d more were admitted after %d of %d", c.algorithm, more, quotaUsed, quota)
	}
	if onOne+onAll > 0 {
		t.Errorf("%s: callers at half their rate were refused %d times", c.algorithm, onOne+onAll)
	}
	if flood == 0 || flood > maxFlood {
		t.Errorf("%s: a flood had %d admitted in its best second", c.algorithm, flood)
	}
	for _, miscount := range c.miscounts {
		if miscount < -maxUnderWay || miscount > maxUnderWay {
			t.Errorf("%s: Redis is %+d from what was admitted", c.algorithm, miscount)
		}
	}
}

func refusals(callers []*caller) (total int) {
	for _, c := range callers {
		_, refused := c.totals()
		total += refused
	}
	return total
}
