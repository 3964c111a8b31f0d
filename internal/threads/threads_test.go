package threads

import (
	"context"
	"runtime"
	"testing"
	"time"
)

func TestLoadIsLightAfterACalmSecondAndHeavyAtOnce(t *testing.T) {
	var l load
	for _, step := range []struct {
		what      string
		intervals int
		cores     float64
		length    time.Duration
		light     bool
	}{
		{"calm, but not for long", calmIntervals - 1, 0.1, interval, false},
		{"in between", 1, 0.7, interval, false},
		{"calm again, but not for long", calmIntervals - 1, 0.1, interval, false},
		{"calm for long", 1, 0.1, interval, true},
		{"in between, once light", 100, 0.7, interval, true},
		{"busy", 1, 0.9, interval, false},
		{"calm", calmIntervals, 0.1, interval, true},
		{"late", 1, 0.1, 3 * interval, false},
	} {
		for range step.intervals {
			l.add(time.Duration(step.cores*float64(step.length)), step.length)
		}
		if l.isLight != step.light {
			t.Errorf("%s: light is %t", step.what, l.isLight)
		}
	}
}

func TestIdleProcessGetsOneThreadUntilFitEnds(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	runtime.SetDefaultGOMAXPROCS()
	usual := runtime.GOMAXPROCS(0)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	ended := make(chan struct{})
	go func() {
		Fit(ctx)
		close(ended)
	}()
	for runtime.GOMAXPROCS(0) > 1 && ctx.Err() == nil {
		time.Sleep(interval)
	}
	if ctx.Err() != nil {
		t.Error("it never got one thread")
	}
	stop()
	<-ended
	if got := runtime.GOMAXPROCS(0); got != usual {
		t.Errorf("it was left with %d threads, want %d", got, usual)
	}
}
