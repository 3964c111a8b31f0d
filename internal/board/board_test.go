package board_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/testenv"
)

func run(t testing.TB, store board.Store) *board.Board {
	b := idle(t, store)
	keepRunning(t, b)
	return b
}

func keepRunning(t testing.TB, b *board.Board) {
	var running sync.WaitGroup
	running.Go(func() { b.Run(t.Context()) })
	t.Cleanup(running.Wait)
}

func connect(t testing.TB, server *testenv.RedisServer) *redis.Store {
	return connectTo(t, server.URL, redis.Standalone)
}

func connectTo(t testing.TB, url string, mode redis.Mode) *redis.Store {
	options := redis.Options{URL: url, Mode: mode, Timeout: 30 * time.Second}
	store, err := redis.New(t.Context(), options, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

func put(t testing.TB, b *board.Board, e board.Entry) {
	t.Helper()
	if err := b.Put(t.Context(), e); err != nil {
		t.Fatal(err)
	}
}

func values(entries []board.Entry) string {
	var all []string
	for _, e := range entries {
		all = append(all, e.Value)
	}
	return strings.Join(all, ",")
}

func await(t *testing.T, b *board.Board, want string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := values(b.List("")); got != want {
			return fmt.Errorf("the board has %q, want %q", got, want)
		}
		return nil
	})
}

func TestSubscribersHearOfTheirOwnChangesAndExpiries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := run(t, board.Alone{})
		heard := make(chan string, 10)
		b.Subscribe("ban/", func(changes []board.Entry) {
			for _, e := range changes {
				heard <- e.Name + "=" + e.Value
			}
		})
		put(t, b, board.Entry{Name: "ban/b", Value: "for good"})
		put(t, b, board.Entry{Name: "signal/a", Value: "other"})
		put(t, b, board.Entry{Name: "ban/a", Value: "a minute", Expires: time.Now().Add(time.Minute)})
		time.Sleep(time.Minute + time.Second)
		for _, want := range []string{"ban/b=for good", "ban/a=a minute", "ban/a="} {
			if got := <-heard; got != want {
				t.Errorf("heard %q, want %q", got, want)
			}
		}
	})
}

// lateStore has one entry, from the moment that it is told to.
type lateStore struct {
	board.Alone
	has atomic.Bool
}

func (s *lateStore) ReadBoard(context.Context, string) (board.Update, error) {
	if s.has.Load() {
		return board.Update{Version: "v", Fields: map[string]string{"x": "1 0 news"}}, nil
	}
	return board.Update{}, nil
}

func TestAChangeIsSeenWellWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(lateStore)
		b := run(t, store)
		store.has.Store(true)
		time.Sleep(time.Second / 4)
		if values(b.List("")) != "news" {
			t.Error("not seen after a quarter of a second")
		}
	})
}

func TestChangesReachOtherReplicas(t *testing.T) {
	server := testenv.Redis(t)
	a, b := run(t, connect(t, server)), run(t, connect(t, server))
	put(t, a, board.Entry{Name: "x", Value: "any \xff bytes"})
	await(t, b, "any \xff bytes")
	for _, want := range []bool{true, false} {
		if found, err := b.Delete(t.Context(), "x"); found != want || err != nil {
			t.Errorf("Delete = %v, %v, want %v", found, err, want)
		}
	}
	await(t, a, "")
}

func TestOneReplicaWinsASwap(t *testing.T) {
	server := testenv.Redis(t)
	var racing sync.WaitGroup
	var winners atomic.Int32
	for i := range 8 {
		b := run(t, connect(t, server))
		racing.Go(func() {
			won, err := b.CompareAndSwap(t.Context(), "", board.Entry{Name: "leader", Value: strconv.Itoa(i)})
			if err != nil {
				t.Error(err)
			} else if won {
				winners.Add(1)
			}
		})
	}
	racing.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d won, want 1", winners.Load())
	}
}

func TestEntriesOutliveARedisThatRestartsEmpty(t *testing.T) {
	server := testenv.Redis(t)
	old := run(t, connect(t, server))
	put(t, old, board.Entry{Name: "x", Value: "kept"})
	server.Kill()
	if err := old.Put(t.Context(), board.Entry{Name: "y", Value: "lost"}); err == nil {
		t.Error("a write without Redis succeeded")
	}
	await(t, old, "kept")
	server.Restart()
	await(t, run(t, connect(t, server)), "kept")
}

func TestTheTableIsBoundedAndLeavesOtherFormatsAlone(t *testing.T) {
	store := connect(t, testenv.Redis(t))
	fields := map[string]string{"expired": "1 1 x"}
	for i := range board.MaxEntries - 1 {
		fields[strconv.Itoa(i)] = "2 from a later release"
	}
	if _, _, err := store.WriteBoard(t.Context(), "", fields); err != nil {
		t.Fatal(err)
	}
	b := run(t, store)
	put(t, b, board.Entry{Name: "last", Value: "in the expired one's place"})
	put(t, b, board.Entry{Name: "last", Value: "replaced"})
	await(t, b, "replaced")
	if err := b.Put(t.Context(), board.Entry{Name: "more", Value: "x"}); !errors.Is(err, board.ErrFull) {
		t.Errorf("one too many: %v", err)
	}
	if err := b.Put(t.Context(), board.Entry{Name: "0", Value: "x"}); !errors.Is(err, board.ErrLaterFormat) {
		t.Errorf("over a later format: %v", err)
	}
	if update, err := store.ReadBoard(t.Context(), ""); err != nil || update.Fields["0"] != fields["0"] {
		t.Errorf("the entry of a later format is now %q; error: %v", update.Fields["0"], err)
	}
	if err := b.Put(t.Context(), board.Entry{Name: "last", Value: strings.Repeat("x", board.MaxEntrySize)}); !errors.Is(err, board.ErrTooLarge) {
		t.Errorf("too large: %v", err)
	}
}
