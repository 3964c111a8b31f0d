// Faults measures rlsd while Redis fails, and its memory and sockets under long load and large
// inputs. It prints Markdown tables, and needs Linux.
//
//	make bench-faults
//	make bench-faults BENCH=cluster BENCH_FLAGS='--rate 5000'
//	make bench-faults BENCH=count/ BENCH_FLAGS='--long-outage 10s'
//	make bench-faults BENCH=far/ PEER=path/to/ratelimit
//	make bench-faults BENCH=soak
//	make bench-faults BENCH=memory/
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/loadtest/load"
)

// settings are the flags of a run.
type settings struct {
	Only       *regexp.Regexp `help:"Run the scenarios whose names match. They start with fault/ (answers through each fault), count/ (counts through an outage), far/ (a distant Redis), soak/ (long strain) or memory/ (large inputs)." default:"^(fault|count|far)/" placeholder:"REGEXP"`
	Rate       float64        `help:"Calls a second during a fault." default:"2000"`
	Deadline   time.Duration  `help:"The deadline of each call." default:"20ms"`
	Outage     time.Duration  `help:"Length of a fault that does not end by itself." default:"2s"`
	LongOutage time.Duration  `help:"Length of the outage in count/." default:"1m"`
	Far        time.Duration  `help:"Length of each row of far/." default:"6s"`
	Peer       string         `help:"A binary of envoyproxy/ratelimit to run beside far/drop-in." type:"existingfile" placeholder:"PATH"`
	Frozen     time.Duration  `help:"Length of soak/redis-frozen." default:"60s"`
	Keys       int64          `help:"Distinct keys in soak/many-keys." default:"10000000"`
}

type scenario struct {
	name string
	run  func(testenv.TB)
}

func main() {
	cli := kong.Parse(new(settings), kong.Name("faults"), kong.BindTo(os.Stdout, (*io.Writer)(nil)))
	cli.FatalIfErrorf(cli.Run())
}

// Run runs the chosen scenarios. One that fails does not stop the others.
func (s *settings) Run(out io.Writer) error {
	table := &outageTable{settings: s, out: out}
	scenarios := []scenario{{name: "fault/none", run: func(t testenv.TB) { table.measure(t, noFault) }}}
	for _, fault := range testenv.Faults() {
		scenarios = append(scenarios, scenario{name: "fault/" + fault.Name, run: func(t testenv.TB) { table.measure(t, fault) }})
	}
	for _, fault := range testenv.FaultsThatKeepData() {
		scenarios = append(scenarios, scenario{name: "count/" + fault.Name, run: func(t testenv.TB) { s.measureCounting(t, out, fault) }})
	}
	scenarios = append(scenarios,
		scenario{name: "far/drop-in", run: func(t testenv.TB) { s.measureFarDropIn(t, out) }},
		scenario{name: "far/serve-12ms", run: func(t testenv.TB) { s.measureFarServe(t, out, 12*time.Millisecond) }},
		scenario{name: "far/serve-30ms", run: func(t testenv.TB) { s.measureFarServe(t, out, 30*time.Millisecond) }},
		scenario{name: "soak/redis-frozen", run: func(t testenv.TB) { s.soakFrozen(t, out) }},
		scenario{name: "soak/many-keys", run: func(t testenv.TB) { s.soakKeys(t, out) }})
	memory := &memoryTable{out: out}
	for _, in := range inputs() {
		scenarios = append(scenarios, scenario{name: "memory/" + in.name, run: func(t testenv.TB) { memory.measure(t, in) }})
	}

	var names []string
	var outcomes []error
	for _, scenario := range scenarios {
		names = append(names, scenario.name)
		if s.Only.MatchString(scenario.name) {
			err := testenv.Run(scenario.run)
			if err != nil {
				err = fmt.Errorf("%s: %w", scenario.name, err)
			}
			outcomes = append(outcomes, err)
		}
	}
	if len(outcomes) == 0 {
		return fmt.Errorf("--only %s matches none of %v", s.Only, names)
	}
	return errors.Join(outcomes...)
}

// limits refuse nothing, so no call is answered from the cache of refusals.
const limits = `
domain: bench
limits:
  - {name: user, per: [user], rate: 1000000/1h, algorithm: fixed_window}
descriptors:
  - {key: account, rate_limit: {unit: hour, requests_per_unit: 1000000}}
`

func serve(t testenv.TB, args ...string) *testenv.RLSDServer {
	return testenv.RLSD(t, testenv.WriteFile(t, "limits.yaml", limits), args...)
}

// calls describes Envoy's calls to server, each of which takes from one counter.
func calls(server *testenv.RLSDServer, keys load.Keys) load.Config {
	return load.Config{
		Addr: server.GRPC, Keys: keys, Connections: 2,
		Request: load.Request{Interface: load.Envoy, Domain: "bench", Attributes: "user={key}"},
	}
}
