package copies_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	alg "github.com/rlsd/rlsd/internal/algorithms"
)

// These simulations hold the figures in docs/failure.md. Run them with -v to see the worst of each.

// seeds is how many runs each algorithm gets.
const seeds = 2

// spread chooses the replica for each call.
type spread func(call int) int

func atRandom(r *rand.Rand) spread { return func(int) int { return r.IntN(30) } }

// skewed gives the first replica half of the calls, the second a quarter, and so on.
func skewed(r *rand.Rand, replicas int) spread {
	return func(int) int {
		replica := 0
		for replica < replicas-1 && r.IntN(2) == 0 {
			replica++
		}
		return replica
	}
}

// traffic is how a caller's calls are spread before an outage and during it.
type traffic struct {
	name           string
	before, during spread
}

func traffics(r *rand.Rand, replicas, callsBefore int) []traffic {
	oneAfterAnother := func(call int) int { return call * replicas / callsBefore }
	return []traffic{
		{name: "rotation", before: inRotation, during: inRotation},
		{name: "random", before: atRandom(r), during: atRandom(r)},
		{name: "skewed", before: skewed(r, replicas), during: skewed(r, replicas)},
		{name: "one", before: onReplica(0), during: onReplica(0)},
		{name: "one, then all", before: onReplica(0), during: atRandom(r)},
		{name: "each in turn, then all", before: oneAfterAnother, during: atRandom(r)},
	}
}

// worstCases runs a simulation for every algorithm, seed and traffic, and compares the highest
// figure of each traffic with its bound.
func worstCases(t *testing.T, replicas, callsBefore int, limit alg.Limit, bounds map[string]int, simulate func(*fleet, traffic) int) {
	worst := map[string]int{}
	for algorithm := range alg.Algorithm(alg.AlgorithmCount) {
		limit.Algorithm = algorithm
		for seed := range uint64(seeds) {
			for _, tr := range traffics(rand.New(rand.NewPCG(seed, uint64(algorithm))), replicas, callsBefore) {
				if _, wanted := bounds[tr.name]; wanted {
					worst[tr.name] = max(worst[tr.name], simulate(newFleet(t, replicas, limit), tr))
				}
			}
		}
	}
	for name, bound := range bounds {
		t.Logf("%d replicas, %s: %d", replicas, name, worst[name])
		if worst[name] > bound {
			t.Errorf("%d replicas, %s: %d is past the bound of %d", replicas, name, worst[name], bound)
		}
	}
}

func TestMostAdmittedOfAQuotaWithAHundredLeft(t *testing.T) {
	t.Parallel()
	quota := alg.Limit{Count: 1000, Burst: 1000, Period: alg.Year}
	for replicas, bounds := range map[int]map[string]int{
		3:  {"rotation": 103, "random": 115, "skewed": 115, "one": 100, "one, then all": 770, "each in turn, then all": 1200},
		10: {"rotation": 110, "random": 140, "skewed": 140, "one": 100, "one, then all": 1000, "each in turn, then all": 4600},
	} {
		worstCases(t, replicas, 900, quota, bounds, func(f *fleet, tr traffic) int {
			f.takes(900, tr.before)
			f.remote.Down = true
			admitted := f.takes(5000, tr.during)
			f.comeBack()
			if !f.limit.Algorithm.IsBucket() || admitted <= 1100 { // a bucket's debt has a bound
				f.want(fmt.Sprint("stored, ", f.limit.Algorithm, ", ", tr.name), f.stored(), 900+admitted)
			}
			return admitted
		})
	}
}

// steadily sends calls at a rate for some seconds, and returns how many are admitted in each.
func (f *fleet) steadily(rate, seconds int, spread spread) (admitted []int) {
	for second := range seconds {
		admitted = append(admitted, 0)
		for call := range rate {
			if f.take(spread(second*rate + call)) {
				admitted[second]++
			}
			f.pass(time.Second / time.Duration(rate))
		}
	}
	return admitted
}

func TestMostAdmittedInASecondOfAFlood(t *testing.T) {
	t.Parallel()
	limit := alg.Limit{Count: 100, Burst: 100, Period: alg.Second}
	for replicas, bounds := range map[int]map[string]int{
		3:  {"rotation": 115, "random": 115, "skewed": 115, "one": 100},
		10: {"rotation": 125, "random": 125, "skewed": 125, "one": 100},
	} {
		worstCases(t, replicas, 1, limit, bounds, func(f *fleet, tr traffic) int {
			f.steadily(401, 8, tr.before)
			f.remote.Down = true
			return slices.Max(f.steadily(401, 3, tr.during))
		})
	}
}

func TestMostRefusedOfACallerAtHalfItsRate(t *testing.T) {
	t.Parallel()
	limit := alg.Limit{Count: 100, Burst: 100, Period: alg.Second}
	for replicas, bounds := range map[int]map[string]int{
		3:  {"rotation": 0, "random": 0, "skewed": 3, "one": 0},
		10: {"rotation": 0, "random": 30, "skewed": 30, "one": 0},
	} {
		worstCases(t, replicas, 1, limit, bounds, func(f *fleet, tr traffic) (refused int) {
			f.steadily(50, 30, tr.before)
			f.remote.Down = true
			admitted := f.steadily(50, 60, tr.during)
			f.comeBack()
			for _, inSecond := range append(admitted, f.steadily(50, 3, tr.during)...) {
				refused += 50 - inSecond
			}
			return refused
		})
	}
}
