package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/loadtest/load"
)

const (
	// The load starts lead before a fault, and ends tail after it.
	lead = time.Second
	tail = 2 * time.Second
	tick = 10 * time.Millisecond
	// Counting has resumed when fewer than one in resumedBelow calls is degraded for resumedFor.
	// A busy machine degrades a few calls at any time, and a failed node a third or more.
	resumedFor   = 100 * time.Millisecond
	resumedBelow = 50
)

// noFault shows what the machine itself costs.
var noFault = testenv.Fault{Name: "none", Stage: func(t testenv.TB) testenv.Outage {
	return testenv.Outage{URL: testenv.Redis(t).URL, Mode: "standalone", Begin: func() {}, End: func() {}}
}}

// outageTable prints a row for each fault.
type outageTable struct {
	*settings
	out     io.Writer
	heading sync.Once
}

// sample is the totals of a run at one moment.
type sample struct {
	at time.Time
	load.Counts
}

// measure keeps an open-loop load on rlsd from before a fault until after it.
func (o *outageTable) measure(t testenv.TB, fault testenv.Fault) {
	outage := fault.Stage(t)
	config := calls(serve(t, "--redis", outage.URL, "--redis-mode", outage.Mode), load.Keys{Pattern: load.Uniform, Count: 1000})
	config.Rate = o.Rate
	config.Deadline = o.Deadline
	config.InFlight = 4096
	config.Duration = time.Hour
	var samples []sample
	config.ProgressEvery = tick
	config.Progress = func(c load.Counts) { samples = append(samples, sample{at: time.Now(), Counts: c}) }

	var (
		result  load.Result
		err     error
		running sync.WaitGroup
	)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	running.Go(func() { result, err = load.Run(ctx, config) })
	time.Sleep(lead)
	began := time.Now()
	outage.Begin()
	if !outage.FailsOver {
		time.Sleep(o.Outage)
	}
	outage.End()
	ended := time.Now()
	time.Sleep(tail)
	stop()
	running.Wait()
	if err != nil {
		t.Fatalf("%v", err)
	}

	resumed := "-"
	if after, ok := resumption(samples, ended); !ok {
		resumed = "never"
		t.Errorf("calls were still degraded %v after Redis could serve them", tail)
	} else if outage.Victim != nil {
		resumed = after.Round(tick).String()
	}
	o.heading.Do(func() {
		fmt.Fprintf(o.out, "%g calls a second, each with a deadline of %v. Targets: 99.9%% in time, and resumed within 1s.\n\n", o.Rate, o.Deadline)
		fmt.Fprintln(o.out, "| Fault | Lasted | Calls | In time | Failed | p99.9 | Degraded | Shared counting resumed after |")
		fmt.Fprintln(o.out, "| --- | --: | --: | --: | --: | --: | --: | --: |")
	})
	fmt.Fprintf(o.out, "| %s | %.1fs | %d | %.3f%% | %d | %.1fms | %.1f%% | %s |\n", fault.Name, ended.Sub(began).Seconds(), result.Calls,
		percent(result.Calls-result.Late-result.Errors, result.Calls), result.Errors, result.Latency.P999/1000, percent(result.Degraded, result.Calls), resumed)
	for cause, count := range result.Causes {
		t.Logf("%s: %d calls failed: %s", fault.Name, count, cause)
	}
}

// resumption returns how long after ended the calls stopped being degraded.
func resumption(samples []sample, ended time.Time) (time.Duration, bool) {
	const window = int(resumedFor / tick)
	for i := 0; i+window < len(samples); i++ {
		from, to := samples[i], samples[i+window]
		degraded := to.Degraded - from.Degraded
		decisions := to.Decisions() - from.Decisions()
		if from.at.After(ended) && degraded*resumedBelow < decisions {
			return from.at.Sub(ended), true
		}
	}
	return 0, false
}
