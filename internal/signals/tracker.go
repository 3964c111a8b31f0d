// Package signals keeps the signals of a running server current. Their state is on the board,
// so every replica has the same factors. Any replica may take a step, and the first to write wins.
// Times are by the store's clock.
package signals

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/adaptive"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/spelling"
)

const (
	// pollInterval is how often a tracker looks for steps that are due.
	pollInterval = 50 * time.Millisecond
	// staleRetention is how long the board keeps a stale value, for operators to see.
	staleRetention = 24 * time.Hour
)

// ErrNotPushable means that a value was pushed to a signal that is unknown or has a query.
var ErrNotPushable = errors.New("cannot push")

// Query returns the one finite number that some PromQL gives.
type Query func(ctx context.Context, promQL string) (float64, error)

// Tracker follows the signals of the policy in force. It is safe for concurrent use.
type Tracker struct {
	board *board.Board
	query Query
	live  *adaptive.Live
	log   *zap.Logger

	mu       sync.Mutex // never locked during a call to the board or Prometheus
	policy   *descriptors.Policy
	stored   map[string]storedState // by the name of the entry
	attempts map[adaptive.SignalID]*attempts
}

// storedState is a signal's entry on the board, as text and decoded.
type storedState struct {
	text  string
	state adaptive.State
}

// attempts tracks this replica's attempts to step one signal.
type attempts struct {
	running  bool
	last     time.Time // when the latest one started
	err      error     // of the latest one that ended
	failures uint64
}

// New returns a Tracker that sets the factors of live. It has no signals until Loaded is called.
func New(b *board.Board, query Query, live *adaptive.Live, log *zap.Logger) *Tracker {
	t := &Tracker{board: b, query: query, live: live, log: log, policy: new(descriptors.Policy), stored: map[string]storedState{}}
	b.Subscribe(board.Signals, t.read)
	return t
}

// Loaded switches to the signals of policy, unless loading it failed with err.
func (t *Tracker) Loaded(policy *descriptors.Policy, err error) {
	if err != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := map[adaptive.SignalID]*attempts{}
	for _, s := range policy.Signals() {
		a := t.attempts[s.SignalID]
		if a == nil {
			a = new(attempts)
		}
		kept[s.SignalID] = a
	}
	t.policy = policy
	t.attempts = kept
	t.setFactors()
}

func entryName(id adaptive.SignalID) string {
	return fmt.Sprintf("%s%q/%q", board.Signals, id.Domain, id.Name)
}

func (t *Tracker) read(changes []board.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range changes {
		if e.Value == "" {
			delete(t.stored, e.Name)
			continue
		}
		var state adaptive.State
		if json.Unmarshal([]byte(e.Value), &state) != nil {
			state = adaptive.State{} // missing, until the next value replaces it
		}
		t.stored[e.Name] = storedState{text: e.Value, state: state}
	}
	t.setFactors()
}

// state returns the state of s as last read from the board. The caller must lock t.mu.
func (t *Tracker) state(s *adaptive.Signal) adaptive.State {
	return t.stored[entryName(s.SignalID)].state
}

// setFactors brings back any times in the future, and publishes the current factor of every
// signal. The caller must lock t.mu.
func (t *Tracker) setFactors() {
	now := t.board.Now()
	for name, stored := range t.stored {
		stored.state = stored.state.NotAfter(now)
		t.stored[name] = stored
	}
	factors := adaptive.Factors{}
	for _, s := range t.policy.Signals() {
		factors[s.SignalID] = s.Factor(t.state(s), now)
	}
	t.live.SetFactors(factors)
}

// Run takes steps as they fall due, and stops applying values that go stale, until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	var steps sync.WaitGroup
	defer steps.Wait()
	ticks := time.Tick(pollInterval)
	for {
		select {
		case <-ticks:
			t.startSteps(ctx, &steps)
		case <-ctx.Done():
			return
		}
	}
}

func (t *Tracker) startSteps(ctx context.Context, steps *sync.WaitGroup) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setFactors()
	now := t.board.Now()
	for _, s := range t.policy.Signals() {
		a := t.attempts[s.SignalID]
		state := t.state(s)
		switch {
		case !s.NeedsStep(state, now):
			if a.err != nil && state.SteppedAt.After(a.last) {
				a.err = nil // another replica has taken the step since
			}
		case !a.running && now.Sub(a.last).Abs() >= s.Every: // the clock may have stepped back
			a.running = true
			a.last = now
			steps.Go(func() {
				err := t.step(ctx, s)
				t.finish(ctx, s, a, err)
			})
		}
	}
}

// step runs the query of s, if it has one, and takes a step unless another replica is quicker.
func (t *Tracker) step(ctx context.Context, s *adaptive.Signal) error {
	ctx, cancel := context.WithTimeout(ctx, s.StaleAfter/2) // leaves time for another try
	defer cancel()
	var queryResult float64
	if s.Query != "" {
		var err error
		queryResult, err = t.query(ctx, s.Query)
		if err != nil {
			return err
		}
	}
	return t.change(ctx, s, func(state adaptive.State, now time.Time) adaptive.State {
		return s.Step(state, queryResult, now)
	})
}

// finish notes how an attempt ended. Of several failures in a row, it logs the first.
func (t *Tracker) finish(ctx context.Context, s *adaptive.Signal, a *attempts, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && ctx.Err() == nil {
		a.failures++
		if a.err == nil {
			t.log.Warn("cannot update a signal; once it is stale, its limits are as written",
				zap.String("domain", s.Domain), zap.String("signal", s.Name), zap.Error(err))
		}
	}
	a.running = false
	a.err = err
}

// change replaces the state of s, and starts again if another replica does so first.
func (t *Tracker) change(ctx context.Context, s *adaptive.Signal, next func(adaptive.State, time.Time) adaptive.State) error {
	name := entryName(s.SignalID)
	for {
		t.mu.Lock()
		old := t.stored[name]
		t.mu.Unlock()
		state := next(old.state, t.board.Now())
		if state == old.state {
			return nil
		}
		text, err := json.Marshal(state)
		if err != nil {
			return err
		}
		entry := board.Entry{Name: name, Value: string(text), Expires: state.MeasuredAt.Add(s.StaleAfter + staleRetention)}
		if won, err := t.board.CompareAndSwap(ctx, old.text, entry); won || err != nil {
			return err
		}
	}
}

// Push gives a finite value to a signal that has no query.
func (t *Tracker) Push(ctx context.Context, id adaptive.SignalID, value float64) (Status, error) {
	t.mu.Lock()
	domain := t.policy.Domain(id.Domain)
	t.mu.Unlock()
	if domain == nil {
		return Status{}, fmt.Errorf("%w: no limit file has the domain %q", ErrNotPushable, id.Domain)
	}
	s := domain.Signal(id.Name)
	if s == nil {
		return Status{}, fmt.Errorf("%w: domain %q has no signal %q%s", ErrNotPushable, id.Domain, id.Name, spelling.Hint(id.Name, domain.SignalNames()))
	}
	if s.Query != "" {
		return Status{}, fmt.Errorf("%w: signal %q takes its values from its query", ErrNotPushable, id.Name)
	}
	err := t.change(ctx, s, func(state adaptive.State, now time.Time) adaptive.State { return s.Measure(state, value, now) })
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status(s), err
}
