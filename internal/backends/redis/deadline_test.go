package redis

import (
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/backends"
)

func TestMarginLeavesRedisTheTimeThatItCanUse(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ left, distance, want time.Duration }{
		{left: 20 * ms, want: 5 * ms},
		{left: 20 * ms, distance: 6 * ms, want: 5 * ms},
		{left: 20 * ms, distance: 12 * ms, want: 3 * ms},
		{left: 20 * ms, distance: 15 * ms, want: 2 * ms},
		{left: 20 * ms, distance: 30 * ms, want: 5 * ms},
		{left: 50 * ms, distance: 40 * ms, want: 5 * ms},
		{left: 5 * ms, want: 2 * ms},
		{left: 2 * ms, want: ms},
		{left: 10 * time.Second, distance: 40 * ms, want: 20 * ms},
	} {
		if got := marginForAnswer(c.left, c.distance); got != c.want {
			t.Errorf("of %v, with Redis %v away, %v is kept back, want %v", c.left, c.distance, got, c.want)
		}
	}

	failing := []backends.Request{{{Fallback: backends.Fail}}}
	if got := new(Store).margin(20*ms, failing); got != ms {
		t.Errorf("%v of 20ms is kept back for an error, want 1ms", got)
	}
}
