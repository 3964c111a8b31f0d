package routing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/testenv"
)

// startFar returns a router that has opened all its connections to a far server.
func startFar(t *testing.T, roundTrip time.Duration) (*Router, *testenv.RedisServer) {
	t.Helper()
	server := testenv.Redis(t)
	network := testenv.Relay(t, server.Addr)
	network.SetRoundTrip(roundTrip)
	r := start(t, Standalone, "redis://"+network.Addr)
	awaitPings(t, server, maxFlushes)
	return r, server
}

// awaitPings waits until so many connections have PING as their last command.
func awaitPings(t *testing.T, server *testenv.RedisServer, want int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := strings.Count(server.Do("CLIENT", "LIST").(string), "cmd=ping"); got != want {
			return fmt.Errorf("%d connections are ready, want %d", got, want)
		}
		return nil
	})
}

func TestFarNodeGetsAJobBeforeItHasAnsweredTheLast(t *testing.T) {
	t.Parallel()
	r, server := startFar(t, 400*time.Millisecond)
	server.Do("CLIENT", "PAUSE", 60_000, "WRITE")
	var results []<-chan Result
	testenv.Eventually(t, func() error {
		results = append(results, send(r, "tag", "a"))
		if waiting := strings.Count(server.Do("CLIENT", "LIST").(string), "flags=b"); waiting < 3 {
			return fmt.Errorf("%d flushes are under way", waiting)
		}
		return nil
	})
	server.Do("CLIENT", "UNPAUSE")
	for _, result := range results {
		wantFate(t, result, Answered)
	}
	if ran := server.Do("STRLEN", "{tag}a"); ran != int64(len(results)) {
		t.Errorf("%v jobs ran, want %d", ran, len(results))
	}
}

func TestCloseSendsWhatIsQueuedForAFarNode(t *testing.T) {
	t.Parallel()
	r, server := startFar(t, 10*time.Millisecond)
	const jobs = 3 * maxFlush
	for range jobs {
		send(r, "tag", "a")
	}
	r.Close()
	if ran := server.Do("STRLEN", "{tag}a"); ran != int64(jobs) {
		t.Errorf("%v jobs ran, want %d", ran, jobs)
	}
}

func TestNoJobRunsTwiceWhenAFarNodeCutsItsConnections(t *testing.T) {
	t.Parallel()
	r, server := startFar(t, 10*time.Millisecond)
	var results []<-chan Result
	for i := range 300 {
		results = append(results, send(r, "tag", fmt.Sprint(i)))
		if i%100 == 50 {
			server.Do("CLIENT", "KILL", "TYPE", "normal")
		}
		time.Sleep(time.Millisecond)
	}
	for i, result := range results {
		fate := (<-result).Fate
		ran := server.Do("STRLEN", fmt.Sprint("{tag}", i)).(int64)
		if ran > 1 || (fate == Answered && ran == 0) || (fate == NeverRan && ran == 1) {
			t.Errorf("job %d ran %d times, and has fate %d", i, ran, fate)
		}
	}
	testenv.Eventually(t, func() error { return (<-send(r, "tag", "a")).Err })
}
