package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// metric is one figure of a round.
type metric struct {
	name string
	of   func(round) float64
}

var (
	cpu        = metric{name: "CPU µs a decision", of: func(r round) float64 { return r.CPU.Total - r.envoyCPU }}
	envoyCPU   = metric{name: "Envoy's own CPU µs a request", of: func(r round) float64 { return r.envoyCPU }}
	throughput = metric{name: "decisions a second", of: round.Throughput}
	p50        = metric{name: "median latency µs", of: func(r round) float64 { return r.Latency.P50 }}
	p99        = metric{name: "p99 latency µs", of: func(r round) float64 { return r.Latency.P99 }}
	roundTrips = metric{
		name: "round trips to Redis for 100 decisions",
		of:   func(r round) float64 { return 100 * r.roundTrips / float64(r.Decisions()) },
	}
)

func (t *trial) median(m metric) float64 {
	var values []float64
	for _, result := range t.results {
		values = append(values, m.of(result))
	}
	return median(values)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// target is what a figure, or its ratio to a baseline, should be.
type target struct {
	text    string
	isMet   func(float64) bool // nil if there is no target
	inverts bool               // the ratio reads baseline over figure
}

var (
	noTarget target
	anyLess  = target{inverts: true} // no target, but the ratio reads as it does for timesLess
	noWorse  = target{text: "no worse", isMet: timesLess(1).isMet, inverts: true}
)

func atMost(bound float64) target {
	return target{text: "at most " + number(bound), isMet: func(v float64) bool { return v <= bound }}
}

func under(bound float64) target {
	return target{text: "under " + number(bound), isMet: func(v float64) bool { return v < bound }}
}

func timesMore(factor float64) target {
	return target{text: number(factor) + "x more", isMet: func(ratio float64) bool { return ratio >= factor }}
}

func timesLess(factor float64) target {
	return target{text: number(factor) + "x less", isMet: timesMore(factor).isMet, inverts: true}
}

func within(factor float64) target {
	return target{text: "within " + number(factor) + "x", isMet: atMost(factor).isMet}
}

func withinEitherWay(factor float64) target {
	return target{
		text:  within(factor).text + " either way",
		isMet: func(ratio float64) bool { return max(ratio, 1/ratio) <= factor },
	}
}

func (t target) result(value float64) string {
	switch {
	case t.isMet == nil:
		return ""
	case t.isMet(value):
		return "met"
	default:
		return "**missed**"
	}
}

func printHeading(out io.Writer) {
	printRow(out, "Scenario", "Measure", "rlsd", "Compared with", "Ratio", "Target", "Result")
	printRow(out, "---", "---", "---:", "---", "---:", "---", "---")
}

func printRow(out io.Writer, cells ...string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}

// report prints a figure that stands alone.
func (b *bench) report(measure string, value float64, want target) {
	printRow(b.out, b.scenario, measure, number(value), "", "", want.text, want.result(value))
}

// compare prints a metric of two trials, and the median of its ratio in each
// round. A nil baseline is a peer that was not given.
func (b *bench) compare(m metric, subject, baseline *trial, want target) {
	measure := m.name
	if subject.name != subject.server.name {
		measure = subject.name + ": " + measure
	}
	if baseline == nil {
		printRow(b.out, b.scenario, measure, number(subject.median(m)), "", "", want.text, "needs PEER")
		return
	}
	var ratios []float64
	for i, result := range subject.results {
		ratio := m.of(result) / m.of(baseline.results[i])
		if want.inverts {
			ratio = 1 / ratio
		}
		ratios = append(ratios, ratio)
	}
	ratio := median(ratios)
	printRow(b.out, b.scenario, measure, number(subject.median(m)), baseline.name+": "+number(baseline.median(m)),
		fmt.Sprintf("%.2fx", ratio), want.text, want.result(ratio))
}

// number writes three significant digits, or a whole number if that has more.
func number(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
