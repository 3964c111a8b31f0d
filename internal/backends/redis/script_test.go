package redis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/testenv"
)

// runAfterRecord calls a script with a receipt, a record that would write a key, and then a
// charge with the given numbers for its algorithm and op.
func runAfterRecord(t *testing.T, server *testenv.RedisServer, algorithm algorithms.Algorithm, op algorithms.Op) error {
	t.Helper()
	limit := algorithms.Limit{Count: 5, Burst: 5, Period: algorithms.Year}
	record := appendCharge(nil, &algorithms.Charge{Limit: limit, Op: algorithms.Record, Cost: 1, Need: 1}, nil)
	charges := append(appendReceipt(nil, 1), record...)
	charges = append(charges, byte(algorithm), byte(op))
	charges = append(charges, record[2:]...)
	steps := appendStep(nil, 0, noKey, 0, false)
	steps = appendStep(steps, 1, noKey, 1, true)
	steps = appendStep(steps, 2, noKey, 2, true)

	source := (fixed | variantFor(algorithm) | deliveries).source()
	keys := []string{fmt.Sprint("receipt", byte(algorithm), byte(op)), "recorded", fmt.Sprint("counter", byte(algorithm))}
	return server.Client.Eval(t.Context(), source, keys, charges, steps).Err()
}

func TestLuaKnowsEveryOpAndAlgorithm(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	for algorithm := range algorithms.Algorithm(algorithms.AlgorithmCount) {
		for op := range algorithms.Op(algorithms.OpCount) {
			if err := runAfterRecord(t, server, algorithm, op); err != nil {
				t.Errorf("%s on a %s: %v", op, algorithm, err)
			}
		}
	}
}

func TestUnknownOpOrAlgorithmIsAnErrorAndWritesNothing(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	for want, err := range map[string]error{
		"unknown op":        runAfterRecord(t, server, algorithms.FixedWindow, algorithms.OpCount),
		"unknown algorithm": runAfterRecord(t, server, algorithms.AlgorithmCount, algorithms.Take),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if keys := server.Do("DBSIZE"); keys != int64(0) {
		t.Errorf("%v keys were written, want none", keys)
	}
}
