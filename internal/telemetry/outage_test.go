package telemetry_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/telemetry"
)

func TestRedisThatComesAndGoesIsOneOutageInTheLog(t *testing.T) {
	late, refused := errors.New("late"), errors.New("connection refused")
	causes := map[error]telemetry.Cause{late: telemetry.Slow, refused: telemetry.Away}
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		m := telemetry.New(telemetry.Options{CauseOf: func(err error) telemetry.Cause { return causes[err] }}, zap.New(core))
		go m.Run(t.Context())
		decide := func(result decision.Result) { m.Observe(t.Context(), &decision.Decision{Result: result}, 0) }
		time.Sleep(time.Second / 2)

		for range 20 {
			decide(decision.Result{Allowed: true, Degraded: true, Failure: late})
			time.Sleep(5 * time.Second)
		}
		decide(decision.Result{Err: refused, Failure: refused})
		time.Sleep(time.Second)
		if o := m.Outage(); o == nil || o.Cause != "away" || o.Error != "connection refused" || o.Answered != 20 || o.Failed != 1 {
			t.Errorf("the outage is %+v", o)
		}

		time.Sleep(10 * time.Second)
		if o := m.Outage(); o != nil {
			t.Errorf("after ten quiet seconds the outage is %+v", o)
		}
		decide(decision.Result{Err: refused, Failure: refused})
		time.Sleep(11 * time.Second)

		var got []string
		for _, entry := range logs.All() {
			got = append(got, fmt.Sprint(entry.Message, " ", entry.ContextMap()))
		}
		want := []string{
			"deciding without Redis map[cause:slow error:late]",
			"no longer deciding without Redis map[answered:20 causes:map[away:1 slow:20] failed:1 lasted:1m41s]",
			"deciding without Redis map[cause:away error:connection refused]",
			"no longer deciding without Redis map[answered:0 causes:map[away:1] failed:1 lasted:1s]",
		}
		if !slices.Equal(got, want) {
			t.Errorf("logged\n%q, want\n%q", got, want)
		}
	})
}
