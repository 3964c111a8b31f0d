// Package servicetest has the limits and the store that tests of the transports decide with.
package servicetest

import (
	"context"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/headers"
	"github.com/rlsd/rlsd/internal/limitfile"
)

const limits = `
domain: api
descriptors:
  - {key: tenant, rate_limit: {name: tenant, unit: minute, requests_per_unit: 1}}
limits:
  - {name: blocked, when: {user: blocked}, action: deny}
  - {name: trial, per: [trial], rate: 0/minute, shadow_mode: true}
  - {name: org, per: [org], rate: 100/day, on_failure: deny}
  - {name: user, per: [user], rate: 2/1m, algorithm: fixed_window}
  - {name: login, per: [login], rate: 1/1m, algorithm: fixed_window, ban: 1h}
  - {name: paced, per: [job], rate: 1/1s, queue: 2}
  - {name: roomy, per: [key], rate: 1000000000000/1s}
`

// Store counts trips to a store, and fails them while Err is set.
type Store struct {
	backends.Store
	Trips int
	Err   error
}

// Apply is one trip.
func (s *Store) Apply(ctx context.Context, requests []backends.Request) {
	s.Trips++
	if s.Err == nil {
		s.Store.Apply(ctx, requests)
		return
	}
	for _, request := range requests {
		for i := range request {
			request[i].Err = s.Err
			if request[i].Fallback == backends.Refuse {
				request[i].Verdict = algorithms.Over
			}
		}
	}
}

// Decider returns a decider for the domain "api", whose store's clock stands at 19 s past midnight.
// A failure of the store is an error.
func Decider(t testing.TB, options decision.Options) (*decision.Decider, *Store) {
	t.Helper()
	policy, err := limitfile.Load(limitfile.File{Name: "limits.yaml", Content: []byte(limits)})
	if err != nil {
		t.Fatal(err)
	}
	store := &Store{Store: memory.New(10_000, func() time.Time { return time.Unix(20_000*86400+19, 0) })}
	options.OnFailure = descriptors.FailError
	decider := decision.New(store, options)
	decider.SetPolicy(policy)
	return decider, store
}

// Headers returns the default style of headers.
func Headers(t testing.TB) headers.Styles {
	t.Helper()
	styles, err := headers.Parse("ratelimit")
	if err != nil {
		t.Fatal(err)
	}
	return styles
}
