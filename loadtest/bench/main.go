// Bench starts Redis and rlsd on loopback, runs the scenarios and prints each
// figure beside its target as a Markdown table. It needs Linux.
//
//	make bench
//	make bench PEER=path/to/ratelimit
//	make bench BENCH='^rate-1000-one' BENCH_FLAGS='--rounds 1 --profile bin'
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rlsd/rlsd/internal/testenv"
)

// settings are the flags of a run.
type settings struct {
	Only      string        `help:"Run the scenarios whose names match: ${scenarios}." placeholder:"REGEXP"`
	Duration  time.Duration `help:"Length of one measurement." default:"1s"`
	Rounds    int           `help:"Measurements of each server, taken in turns. Figures are medians." default:"3"`
	Peer      string        `help:"A binary of envoyproxy/ratelimit to compare with." type:"existingfile" placeholder:"PATH"`
	PeerEnv   []string      `help:"Change a setting of the peer, to try another tuning." sep:"none" placeholder:"KEY=VALUE"`
	Tolerance string        `help:"The tolerance that rlsd is also measured with. 0 leaves those measurements out." default:"5%"`
	Profile   string        `help:"Save CPU profiles of rlsd here, from measurements of their own." type:"existingdir" placeholder:"DIR"`
	Chart     string        `help:"Where to write the chart of latency against load." default:"bin/latency.svg"`
	ManyKeys  int64         `help:"The large number of keys in the keys scenarios." default:"1000000"`
}

func main() {
	log.SetFlags(0)
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	var commands struct {
		Run       settings        `cmd:"" default:"withargs" help:"Run the scenarios."`
		Floor     floorServer     `cmd:"" hidden:""`
		HTTPFloor httpFloorServer `cmd:"" hidden:""`
	}
	cli := kong.Parse(&commands, kong.Name("bench"), kong.Vars{"scenarios": strings.Join(names, ", ")},
		kong.BindTo(os.Stdout, (*io.Writer)(nil)))
	cli.FatalIfErrorf(cli.Run())
}

// Run runs the chosen scenarios. A missed target is a result; a failed call or
// a wrong count is an error, which does not stop the other scenarios.
func (s *settings) Run(out io.Writer) error {
	chosen, err := s.choose()
	if err != nil {
		return err
	}
	printHeading(out)
	var failures []error
	for _, scenario := range chosen {
		err := testenv.Run(func(t testenv.TB) {
			scenario.run(&bench{TB: t, settings: s, scenario: scenario.name, out: out})
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", scenario.name, err))
		}
	}
	return errors.Join(failures...)
}

func (s *settings) choose() ([]scenario, error) {
	if s.Rounds < 1 || s.Duration <= 0 {
		return nil, errors.New("--rounds and --duration must be above 0")
	}
	only, err := regexp.Compile(s.Only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	var chosen []scenario
	for _, scenario := range scenarios {
		if only.MatchString(scenario.name) {
			chosen = append(chosen, scenario)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("--only %q matches no scenario; --help lists them", s.Only)
	}
	return chosen, nil
}

// bench is one scenario's run. The processes that it starts end with it.
type bench struct {
	testenv.TB
	*settings
	scenario string
	out      io.Writer
}

func (b *bench) must(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}
