package signals

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/adaptive"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/keys"
	"github.com/rlsd/rlsd/internal/limitfile"
)

const limits = `
domain: d
signals:
- {name: cpu, query: q, above: 0.729, every: 10s}
- {name: lag, above: 0.729, every: 10s}
limits:
- {name: n, rate: 1/1s, until: 1999-01-01}
- {name: n, rate: 2/1s, from: 1999-01-02}
- {name: timers, rate: 1/1s, per: ip, regular: true}`

// A value of 1 multiplies the factor of either signal by perStep.
const perStep = 0.9

// table is a board.Store in memory, which unlike Redis can be waited for on a fake clock.
type table struct {
	mu      sync.Mutex
	version string
	fields  map[string]string
	// ahead is how far the store's clock is ahead of the replicas', as a Duration.
	ahead atomic.Int64
}

func (s *table) Time(context.Context) (time.Time, error) {
	return time.Now().Add(time.Duration(s.ahead.Load())), nil
}

func (s *table) ReadBoard(context.Context, string) (board.Update, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return board.Update{Version: s.version, Fields: maps.Clone(s.fields), Whole: true}, nil
}

func (s *table) WriteBoard(_ context.Context, known string, changes map[string]string) (string, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known != s.version {
		return "", false, nil
	}
	s.version = rand.Text()
	maps.Copy(s.fields, changes)
	return s.version, true, nil
}

// newReplica returns a tracker that does nothing until it is called.
func newReplica(t *testing.T, store board.Store, query Query) *Tracker {
	b := board.New(t.Context(), store, zap.NewNop())
	tracker := New(b, query, adaptive.NewLive(time.Now), zap.NewNop())
	tracker.Loaded(limitfile.Load(limitfile.File{Name: "f.yaml", Content: []byte(limits)}))
	return tracker
}

func threeReplicas(t *testing.T, query Query) []*Tracker {
	t.Helper()
	return threeReplicasOn(t, &table{fields: map[string]string{}}, query)
}

func threeReplicasOn(t *testing.T, store board.Store, query Query) []*Tracker {
	t.Helper()
	var replicas []*Tracker
	for range 3 {
		tracker := newReplica(t, store, query)
		go tracker.board.Run(t.Context())
		go tracker.Run(t.Context())
		replicas = append(replicas, tracker)
	}
	return replicas
}

// after sleeps, then checks the factor that the limits of each replica get from signal i.
func after(t *testing.T, wait time.Duration, replicas []*Tracker, i int, want float64) {
	t.Helper()
	time.Sleep(wait)
	for _, r := range replicas {
		if got := r.live.Factors().Product(r.policy.Signals()[i : i+1]); math.Abs(got-want) > 1e-9 {
			t.Fatalf("factor is %v, want %v", got, want)
		}
	}
}

// gauges returns each gauge by its name and the values of its labels.
func gauges(t *testing.T, tracker *Tracker) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(tracker)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := []string{family.GetName()}
			for _, label := range m.GetLabel() {
				name = append(name, label.GetValue())
			}
			values[strings.Join(name, " ")] = m.GetGauge().GetValue()
		}
	}
	return values
}

func TestReplicasTakeEachStepOnceAndLetAStaleSignalGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var frozen atomic.Bool
		replicas := threeReplicas(t, func(ctx context.Context, _ string) (float64, error) {
			if frozen.Load() {
				<-ctx.Done()
			}
			return 1, ctx.Err()
		})
		after(t, 25*time.Second, replicas, 0, perStep*perStep*perStep)
		if stale := gauges(t, replicas[0])["rlsd_signal_stale d cpu"]; stale != 0 {
			t.Error("a fresh signal is reported stale")
		}

		frozen.Store(true)
		after(t, 50*time.Second, replicas, 0, perStep*perStep*perStep)
		after(t, 10*time.Second, replicas, 0, 1)
		if status := replicas[0].Overview().Signals[0]; gauges(t, replicas[0])["rlsd_signal_stale d cpu"] != 1 || status.Error == "" {
			t.Errorf("want the stale metric and an error, got %+v", status)
		}
	})
}

func TestAPushedValueReachesEveryReplicaAndActsUntilStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		query, _ := Prometheus("")
		replicas := threeReplicas(t, query)
		for _, r := range replicas {
			if _, err := r.Push(t.Context(), adaptive.SignalID{Domain: "d", Name: "lag"}, 1); err != nil {
				t.Fatal(err)
			}
		}
		after(t, time.Second, replicas, 1, perStep)
		after(t, 10*time.Second, replicas, 1, perStep*perStep)
		after(t, 50*time.Second, replicas, 1, 1)

		for name, want := range map[string]string{"lags": `did you mean "lag"?`, "cpu": "from its query"} {
			_, err := replicas[0].Push(t.Context(), adaptive.SignalID{Domain: "d", Name: name}, 1)
			if !errors.Is(err, ErrNotPushable) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", name, err, want)
			}
		}
	})
}

func TestAReplicaThatIsBehindDoesNotUndoTheStepsOfAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &table{fields: map[string]string{}}
		ahead := newReplica(t, store, nil)
		behind := newReplica(t, store, nil) // never polls, so it misses what ahead writes
		want := 1.0
		for i, r := range []*Tracker{ahead, ahead, behind} {
			want *= perStep
			status, err := r.Push(t.Context(), adaptive.SignalID{Domain: "d", Name: "lag"}, 1)
			if err != nil || math.Abs(status.Factor-want) > 1e-9 {
				t.Fatalf("push %d: factor is %v, want %v; error: %v", i+1, status.Factor, want, err)
			}
			time.Sleep(10 * time.Second)
		}
	})
}

func TestSchedulesAndRegularCallersHaveMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		query, _ := Prometheus("")
		tracker := threeReplicas(t, query)[0]
		tracker.live.Rhythms.Arrive(keys.Key{1}, time.Now())
		for i := range adaptive.Gaps + 1 {
			tracker.live.Rhythms.Arrive(keys.Key{2}, time.Now().Add(time.Duration(i)*time.Second))
		}
		got := gauges(t, tracker)
		if got["rlsd_schedules_active d n"] != 1 || got["rlsd_watched_callers"] != 2 || got["rlsd_regular_callers"] != 1 {
			t.Errorf("got %v", got)
		}
	})
}
