package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/rlsd/rlsd/loadtest/load"
)

func costing(name string, micros ...float64) *trial {
	t := &trial{name: name, server: &server{name: name}}
	for _, total := range micros {
		t.results = append(t.results, round{Result: load.Result{CPU: load.CPU{Total: total}}})
	}
	return t
}

func TestRatiosAreMediansOfRoundsComparedWithTheirTargets(t *testing.T) {
	// Round by round the peer costs 4, 2 and 2.5 times as much.
	rlsd, peer := costing("rlsd", 10, 30, 20), costing("peer", 40, 60, 50)
	for _, c := range []struct {
		baseline *trial
		target   target
		want     string
	}{
		{peer, timesLess(2.5), "| 20 | peer: 50 | 2.50x | 2.5x less | met |"},
		{peer, timesLess(3), "| 2.50x | 3x less | **missed** |"},
		{peer, timesMore(2), "| 0.40x | 2x more | **missed** |"},
		{peer, within(1.5), "| 0.40x | within 1.5x | met |"},
		{peer, withinEitherWay(1.5), "| 0.40x | within 1.5x either way | **missed** |"},
		{peer, noWorse, "| 2.50x | no worse | met |"},
		{peer, anyLess, "| 2.50x |  |  |"},
		{nil, timesLess(3), "| 20 |  |  | 3x less | needs PEER |"},
	} {
		var out strings.Builder
		(&bench{out: &out}).compare(cpu, rlsd, c.baseline, c.target)
		if !strings.HasSuffix(out.String(), c.want+"\n") {
			t.Errorf("got %q, want it to end with %q", out.String(), c.want)
		}
	}
}

func TestTheChartPlotsLatencyOnALogScale(t *testing.T) {
	var svg strings.Builder
	points := []point{{rate: 10_000, p50: 100, p99: 1000}, {rate: 80_000, p50: 1000, p99: 10_000}}
	if err := chartTemplate.Execute(&svg, newChart([]series{{"rlsd", points}})); err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"g>polyline"`
	}
	if err := xml.Unmarshal([]byte(svg.String()), &drawn); err != nil {
		t.Fatal(err)
	}
	if len(drawn.Lines) != 2 || drawn.Lines[0].Points != "141,250 640,150" || drawn.Lines[1].Points != "141,350 640,250" {
		t.Errorf("the lines are %+v, want each tenfold step to rise 100 pixels", drawn.Lines)
	}
}
