package board_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/testenv"
)

// boardKey is the hash of a store with no prefix.
const boardKey = "1:{AAAA}board"

// idle returns a replica that reads the store only when it is called.
func idle(t testing.TB, store board.Store) *board.Board {
	return board.New(t.Context(), store, zap.NewNop())
}

func remove(t testing.TB, b *board.Board, name string) {
	t.Helper()
	if found, err := b.Delete(t.Context(), name); !found || err != nil {
		t.Fatalf("removing %s: found is %v; error: %v", name, found, err)
	}
}

// refresh tries until it succeeds, since a restart of Redis breaks every connection.
func refresh(t testing.TB, b *board.Board) {
	t.Helper()
	testenv.Eventually(t, func() error { return b.Refresh(t.Context()) })
}

func wantValues(t *testing.T, b *board.Board, want string) {
	t.Helper()
	if got := values(b.List("")); got != want {
		t.Fatalf("the board has %q, want %q", got, want)
	}
}

func TestNothingRollsBackWhenRedisRestartsFromASnapshot(t *testing.T) {
	server := testenv.Redis(t)
	writer := idle(t, connect(t, server))
	hour := time.Now().Add(time.Hour)
	put(t, writer, board.Entry{Name: "a", Value: "lifted", Expires: hour})
	put(t, writer, board.Entry{Name: "b", Value: "before"})
	put(t, writer, board.Entry{Name: "c", Value: "cut short", Expires: hour})
	server.Do("SAVE")
	remove(t, writer, "a")
	put(t, writer, board.Entry{Name: "b", Value: "after"})
	put(t, writer, board.Entry{Name: "c", Value: "over", Expires: time.Now().Add(-time.Second)})
	put(t, writer, board.Entry{Name: "d", Value: "new", Expires: hour})

	// The witness has seen only the outcome, and the writer never hears from Redis again.
	core, logs := observer.New(zap.WarnLevel)
	witness := board.New(t.Context(), connect(t, server), zap.New(core))
	server.Kill()
	server.Restart()
	newcomer := run(t, connect(t, server))
	await(t, newcomer, "lifted,before,cut short")

	refresh(t, witness)
	wantValues(t, witness, "after,new")
	if lost := logs.FilterMessageSnippet("has lost changes").FilterField(zap.Int("entries", 4)); lost.Len() != 1 {
		t.Errorf("logged %v, want one line about 4 entries", logs.All())
	}
	keepRunning(t, witness)
	await(t, newcomer, "after,new")
}

func TestAReplicaThatWritesFirstToAnEmptyRedisErasesNothing(t *testing.T) {
	server := testenv.Redis(t)
	old := []*board.Board{idle(t, connect(t, server)), idle(t, connect(t, server))}
	for i := range 200 { // more than one write puts back
		put(t, old[i%2], board.Entry{Name: fmt.Sprintf("ban%03d", i), Value: "b"})
	}
	server.Kill()
	server.Restart()
	newcomer := run(t, connect(t, server))
	put(t, newcomer, board.Entry{Name: "signal", Value: "s"})
	for _, b := range old {
		keepRunning(t, b)
	}
	for _, b := range append(old, newcomer) {
		await(t, b, strings.Repeat("b,", 200)+"s")
	}
}

func TestANewReplicaLearnsOfWhatAnEmptyRedisHasLost(t *testing.T) {
	server := testenv.Redis(t)
	older := idle(t, connect(t, server))
	put(t, older, board.Entry{Name: "a", Value: "permanent"})
	server.Do("FLUSHALL")

	newcomer := idle(t, connect(t, server))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { older.Run(ctx) }) // its first poll is 200 ms away
	if err := newcomer.CatchUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantValues(t, newcomer, "permanent")
}

func TestTheLatestWriteToEachNameSurvivesAnyRollbacks(t *testing.T) {
	server := testenv.Redis(t)
	replicas := []*board.Board{idle(t, connect(t, server)), idle(t, connect(t, server)), idle(t, connect(t, server))}
	random := rand.New(rand.NewPCG(1, 2))
	latest := map[string]string{}
	var snapshots []any
	for i := range 600 {
		b := replicas[random.IntN(len(replicas))]
		name := strconv.Itoa(random.IntN(40))
		switch action := random.IntN(10); {
		case action < 6 || i == 0:
			latest[name] = strconv.Itoa(i)
			put(t, b, board.Entry{Name: name, Value: latest[name]})
			snapshots = append(snapshots, server.Do("DUMP", boardKey))
		case action < 9:
			if found, err := b.Delete(t.Context(), name); err != nil {
				t.Fatal(err)
			} else if found {
				delete(latest, name)
			}
		default:
			server.Do("RESTORE", boardKey, 0, snapshots[random.IntN(len(snapshots))], "REPLACE")
		}
	}

	var want []string
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		want = append(want, latest[name])
	}
	for _, b := range replicas {
		keepRunning(t, b)
	}
	for _, b := range append(replicas, run(t, connect(t, server))) {
		await(t, b, strings.Join(want, ","))
	}
}

// The first release writes an entry and the version, and no stamp or log.
func TestChangesWithoutAStampAreTakenAndThenKept(t *testing.T) {
	server := testenv.Redis(t)
	server.Do("HSET", boardKey, "", "FIRST", "a", "1 0 lifted", "b", "1 0 before")
	server.Do("SAVE")
	b := run(t, connect(t, server))
	await(t, b, "lifted,before")

	server.Do("EVAL", `redis.call('HDEL', KEYS[1], 'a') return redis.call('HSET', KEYS[1], '', 'SECOND', 'b', '1 0 after', 'c', '1 0 new')`, 1, boardKey)
	await(t, b, "after,new")
	testenv.Eventually(t, func() error { return server.Client.HGet(t.Context(), boardKey, "stamp/c").Err() })
	server.Kill()
	server.Restart()
	await(t, run(t, connect(t, server)), "after,new")
}

// The first release removes every field that has expired, stamps too, so its next entry has none.
func TestAnExpiredEntryDoesNotRemoveALaterOneWithoutAStamp(t *testing.T) {
	server := testenv.Redis(t)
	b := idle(t, connect(t, server))
	put(t, b, board.Entry{Name: "a", Value: "expired", Expires: time.Now().Add(-time.Second)})

	server.Do("HDEL", boardKey, "stamp/a")
	server.Do("HSET", boardKey, "", "NEXT", "a", "1 0 later")
	refresh(t, b)
	wantValues(t, b, "later")
}

func TestAFullRedisTakesWrites(t *testing.T) {
	server := testenv.Redis(t, "--maxmemory-policy", "noeviction")
	server.Do("CONFIG", "SET", "maxmemory", 1)
	if err := server.Client.Set(t.Context(), "key", 1, 0).Err(); err == nil {
		t.Fatal("Redis is not full")
	}
	writer, follower := run(t, connect(t, server)), run(t, connect(t, server))
	put(t, writer, board.Entry{Name: "a", Value: "first"})
	put(t, writer, board.Entry{Name: "b", Value: "second"})
	await(t, follower, "first,second")
	remove(t, follower, "a")
	await(t, writer, "second")
}

func TestTheTableIsUsedThroughoutAMigration(t *testing.T) {
	cluster := testenv.Cluster(t, 2, 0)
	var replicas []*board.Board
	for range 3 {
		replicas = append(replicas, run(t, connectTo(t, cluster.URL, redis.Cluster)))
	}
	var written []string
	step := func(stage string) {
		t.Helper()
		put(t, replicas[len(written)%len(replicas)], board.Entry{Name: strconv.Itoa(len(written)), Value: stage})
		written = append(written, stage)
		for _, b := range append(replicas, idle(t, connectTo(t, cluster.URL, redis.Cluster))) {
			await(t, b, strings.Join(written, ","))
		}
	}

	step("before")
	from, to := cluster.Primaries[0], cluster.Primaries[1]
	if to.Do("DBSIZE") != int64(0) {
		from, to = to, from
	}
	slot := from.Do("CLUSTER", "KEYSLOT", boardKey)
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.Do("CLUSTER", "MYID"))
	step("begun")
	if reply := from.Do("MIGRATE", "127.0.0.1", testenv.Port(to.Addr), boardKey, 0, 10_000); reply != "OK" {
		t.Fatalf("MIGRATE: %v", reply)
	}
	step("key moved")
	to.Do("CLUSTER", "SETSLOT", slot, "NODE", to.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "NODE", to.Do("CLUSTER", "MYID"))
	step("slot moved")
}

// frozen is a store that answers nothing after its first write.
type frozen struct {
	board.Alone
	since chan struct{}
}

func (s frozen) WriteBoard(_ context.Context, known string, _ map[string]string) (string, bool, error) {
	close(s.since)
	return known, true, nil
}

func (s frozen) Time(ctx context.Context) (time.Time, error) {
	select {
	case <-s.since:
		<-ctx.Done()
		return time.Time{}, ctx.Err()
	default:
		return time.Now(), nil
	}
}

func TestAFrozenStoreDelaysNeitherAnExpiryNorAStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := frozen{since: make(chan struct{})}
		b := run(t, store)
		put(t, b, board.Entry{Name: "ban", Value: "on", Expires: time.Now().Add(2050 * time.Millisecond)})
		time.Sleep(2049 * time.Millisecond)
		wantValues(t, b, "on")
		time.Sleep(2 * time.Millisecond)
		wantValues(t, b, "")

		start := time.Now()
		idle(t, store)
		if took := time.Since(start); took > time.Second {
			t.Errorf("starting took %v", took)
		}
	})
}

func TestEachKindHasRoomOfItsOwn(t *testing.T) {
	b := idle(t, board.Alone{})
	for _, kind := range []string{board.Overrides, board.Bans, board.Signals} {
		for i := range board.MaxEntries {
			put(t, b, board.Entry{Name: kind + strconv.Itoa(i), Value: "x"})
		}
		extra := board.Entry{Name: kind + "extra", Value: "x"}
		if err := b.Put(t.Context(), extra); !errors.Is(err, board.ErrFull) {
			t.Errorf("one too many of %s: %v", kind, err)
		}
		remove(t, b, kind+"0")
		put(t, b, extra)
	}
}

// memoryDisk is a Disk for a test that has stopped the board's polls before it looks.
type memoryDisk map[string]string

func (d memoryDisk) LoadBoard() (map[string]string, error) { return maps.Clone(d), nil }

func (d memoryDisk) SaveBoard(changes map[string]string) error {
	maps.Copy(d, changes)
	maps.DeleteFunc(d, func(_, value string) bool { return value == "" })
	return nil
}

func TestTombstonesAreBoundedAndLastAsLongAsTheirEntriesWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memoryDisk{}
		restart := func() *board.Board {
			store, err := board.NewAlone(disk)
			if err != nil {
				t.Fatal(err)
			}
			return idle(t, store)
		}
		b := restart()
		put(t, b, board.Entry{Name: board.Signals + "never saved", Value: "x"})
		put(t, b, board.Entry{Name: board.Overrides + "permanent", Value: "x"})
		remove(t, b, board.Overrides+"permanent")
		for i := range board.MaxEntries + 10 {
			time.Sleep(time.Millisecond)
			name := board.Bans + strconv.Itoa(i)
			put(t, b, board.Entry{Name: name, Value: "x", Expires: time.Now().Add(time.Hour)})
			remove(t, b, name)
		}

		restart()
		if oldest := disk["stamp/"+board.Bans+"9"]; len(disk) != board.MaxEntries+1 || oldest != "" {
			t.Errorf("%d fields are stored, and the oldest is %q; want the newest bans and the override", len(disk), oldest)
		}
		time.Sleep(time.Hour)
		restart()
		if len(disk) != 1 || disk["stamp/"+board.Overrides+"permanent"] == "" {
			t.Errorf("%d fields are stored, want only the override's", len(disk))
		}
	})
}

func TestAFollowerReadsOnlyWhatIsNewUnlessItIsFarBehind(t *testing.T) {
	server := testenv.Redis(t)
	store := connect(t, server)
	var versions []string
	version := ""
	for i := range 1200 {
		var err error
		version, _, err = store.WriteBoard(t.Context(), version, map[string]string{strconv.Itoa(i): "x"})
		if err != nil {
			t.Fatal(err)
		}
		versions = append(versions, version)
	}
	for behind, want := range map[int]int{0: 0, 1: 1, 1000: 1000, 1001: 1200} {
		update, err := store.ReadBoard(t.Context(), versions[len(versions)-1-behind])
		if err != nil || update.Version != version || len(update.Fields) != want || update.Whole != (want == 1200) {
			t.Errorf("%d writes behind: read %d fields, want %d; whole: %v; error: %v", behind, len(update.Fields), want, update.Whole, err)
		}
	}
	if fields := server.Do("HLEN", boardKey); fields != int64(1200+1000+1) {
		t.Errorf("the hash has %v fields, want those written, the log and the version", fields)
	}
}
