package board_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/adjustments"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
)

// skewed is a store whose clock is ahead of the replica's.
type skewed struct {
	board.Alone
	ahead time.Duration
}

func (s skewed) Time(context.Context) (time.Time, error) { return time.Now().Add(s.ahead), nil }

func TestABanEndsByTheStoresClock(t *testing.T) {
	for _, ahead := range []time.Duration{time.Hour, -time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			b := run(t, skewed{ahead: ahead})
			var set atomic.Pointer[adjustments.Set]
			adjustments.Follow(b, set.Store)
			time.Sleep(time.Second) // a new replica would wait before its first change
			end := time.Now().Add(ahead + time.Minute)
			ban := &adjustments.Adjustment{Domain: policytest.Domain, Attributes: map[string]string{"org": "a"}, Expires: end}
			if _, _, err := adjustments.Put(t.Context(), b, ban); err != nil {
				t.Fatal(err)
			}
			found := descriptors.BanOn(policytest.Native("org=a"), set.Load())
			if found == nil || found.TimeLeft() != time.Minute {
				t.Fatalf("store ahead by %v: got %+v, want a ban with a minute left", ahead, found)
			}
			time.Sleep(time.Minute + time.Second)
			if left := adjustments.Bans(b); len(left) > 0 {
				t.Errorf("store ahead by %v: the ban has not ended", ahead)
			}
		})
	}
}

// downAtFirst is a store an hour behind the replica, with one entry that has a minute left.
type downAtFirst struct {
	skewed
	up      bool
	changes map[string]string // of the last write
}

func (s *downAtFirst) ReadBoard(context.Context, string) (board.Update, error) {
	if !s.up {
		return board.Update{}, errors.New("down")
	}
	expires := time.Now().Add(s.ahead + time.Minute)
	return board.Update{Version: "version", Fields: map[string]string{"ban": fmt.Sprintf("1 %d value", expires.UnixMilli())}}, nil
}

func (s *downAtFirst) WriteBoard(_ context.Context, known string, changes map[string]string) (string, bool, error) {
	s.changes = changes
	return known, true, nil
}

func TestAWriteBeforeTheFirstPollRemovesNothingByTheReplicasClock(t *testing.T) {
	store := &downAtFirst{skewed: skewed{ahead: -time.Hour}}
	b := board.New(t.Context(), store, zap.NewNop())
	store.up = true
	put(t, b, board.Entry{Name: "signal", Value: "1"})
	if _, removed := store.changes["ban"]; removed || len(b.List("ban")) != 1 {
		t.Errorf("wrote %q and kept %v, want the ban left alone", store.changes, b.List("ban"))
	}
}

func TestRedisTellsItsTime(t *testing.T) {
	store := connect(t, testenv.Redis(t))
	before := time.Now().Truncate(time.Microsecond)
	now, err := store.Time(t.Context())
	if err != nil || now.Before(before) || now.After(time.Now()) {
		t.Errorf("got %v, asked at %v; error: %v", now, before, err)
	}
}
