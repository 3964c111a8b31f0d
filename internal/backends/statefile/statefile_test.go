package statefile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/memory"
)

var (
	minutely = algorithms.Limit{Count: 1 << 40, Period: algorithms.Minute}
	monthly  = algorithms.Limit{Count: 1 << 40, Period: algorithms.Month}
)

func frozen() time.Time { return time.Unix(1e9, 0) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// replica is a store with its state file.
type replica struct {
	tb       testing.TB
	path     string
	store    *memory.Store
	file     *File
	saver    *Saver
	logs     *observer.ObservedLogs
	requests []backends.Request
}

func newPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "state.db") }

func start(tb testing.TB, path string, maxCounters int) *replica {
	tb.Helper()
	r := &replica{tb: tb, path: path, store: memory.New(maxCounters, frozen), requests: []backends.Request{{{}}}}
	core, logs := observer.New(zap.InfoLevel)
	r.logs = logs
	var err error
	r.file, err = Open(path)
	must(tb, err)
	r.saver, err = r.file.Keep(r.store, zap.New(core))
	must(tb, err)
	return r
}

func (r *replica) stop() {
	r.tb.Helper()
	must(r.tb, r.saver.Stop())
	must(r.tb, r.file.Close())
}

// take charges a counter and returns its usage.
func (r *replica) take(id int, limit algorithms.Limit, cost int64) (used int64) {
	ch := &r.requests[0][0]
	ch.Charge = algorithms.Charge{Limit: limit, Cost: cost, Need: cost}
	binary.BigEndian.PutUint64(ch.Key[:], uint64(id))
	r.store.Apply(context.Background(), r.requests)
	return ch.Used
}

func (r *replica) takeFromEach(first, count int, limit algorithms.Limit) {
	for i := range count {
		r.take(first+i, limit, 1)
	}
}

func (r *replica) wantUsed(first, count int, limit algorithms.Limit, want int64) {
	r.tb.Helper()
	for id := first; id < first+count; id++ {
		if used := r.take(id, limit, 0); used != want {
			r.tb.Fatalf("counter %d has used %d, want %d", id, used, want)
		}
	}
}

func read(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	must(tb, err)
	return data
}

func write(tb testing.TB, data []byte) (path string) {
	tb.Helper()
	path = newPath(tb)
	must(tb, os.WriteFile(path, data, 0o600))
	return path
}

// crash returns what r would be if it were killed now and started again.
func (r *replica) crash(maxCounters int) *replica {
	r.tb.Helper()
	restarted := start(r.tb, write(r.tb, read(r.tb, r.path)), maxCounters)
	r.tb.Cleanup(restarted.stop)
	return restarted
}

// awaitSave lets the fake clock run until the saver has had its turn.
func awaitSave() {
	time.Sleep(saveEvery)
	synctest.Wait()
}

func TestACleanStopLosesNothing(t *testing.T) {
	path := newPath(t)
	r := start(t, path, 10_000)
	r.takeFromEach(0, 3000, monthly)
	r.takeFromEach(3000, 3000, minutely)
	must(t, r.file.SaveBoard(map[string]string{"": "unnamed", "ban": "old", "lifted": "ban"}))
	must(t, r.file.SaveBoard(map[string]string{"ban": "\x00new", "lifted": "", "unknown": ""}))
	r.stop()

	r = start(t, path, 10_000)
	defer r.stop()
	r.wantUsed(0, 3000, monthly, 1)
	r.wantUsed(3000, 3000, minutely, 1)
	board, err := r.file.LoadBoard()
	if want := map[string]string{"": "unnamed", "ban": "\x00new"}; err != nil || !maps.Equal(board, want) {
		t.Errorf("the board is %q, %v; want %q", board, err, want)
	}
}

func TestTheFileStaysSmallAndWholeUnderEndlessChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const counters, rounds = 20_000, 40 // which write about 40 MB
		r := start(t, newPath(t), 2*counters)
		defer r.stop()
		r.takeFromEach(counters, 100, monthly) // these never change again
		for range rounds {
			r.takeFromEach(0, counters, monthly)
			awaitSave()
		}
		if size := len(read(t, r.path)); size > 16<<20 {
			t.Errorf("the file has %d bytes", size)
		}
		restarted := r.crash(2 * counters)
		restarted.wantUsed(0, counters, monthly, rounds)
		restarted.wantUsed(counters, 100, monthly, 1)
	})
}

func TestSavingResumesAfterAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, newPath(t), 10_000)
		defer r.stop()
		r.setRoom(1)
		r.takeFromEach(0, 5000, monthly)
		awaitSave()
		r.takeFromEach(5000, 50_000, monthly) // more changes than the store remembers
		r.take(-1, monthly, 1<<39)
		awaitSave()
		if !r.saver.Failing() || r.logs.FilterMessageSnippet("cannot save").Len() != 1 {
			t.Errorf("failing: %v, with the log %v", r.saver.Failing(), r.logs.All())
		}

		r.setRoom(0)
		awaitSave()
		if r.saver.Failing() || r.logs.FilterMessageSnippet("again").Len() != 1 {
			t.Errorf("failing: %v, with the log %v", r.saver.Failing(), r.logs.All())
		}
		restarted := r.crash(100_000)
		restarted.wantUsed(-1, 1, monthly, 1<<39)
		if restarted.store.Len() != 10_000 {
			t.Errorf("%d counters are restored, want 10000", restarted.store.Len())
		}
	})
}

// setRoom keeps the file from growing past so many bytes. Zero means no bound.
func (r *replica) setRoom(bytes int) {
	r.tb.Helper()
	tx, err := r.file.db.Begin(true) // for its lock
	must(r.tb, err)
	r.file.db.MaxSize = bytes
	must(r.tb, tx.Rollback())
}

func TestStopReportsAFullDisk(t *testing.T) {
	r := start(t, newPath(t), 10_000)
	r.setRoom(1)
	r.takeFromEach(0, 5000, monthly)
	if err := r.saver.Stop(); err == nil {
		t.Error("no error")
	}
	must(t, r.file.Close())
	start(t, r.path, 10_000).stop()
}

func TestTheFileIsPrivateAndLocked(t *testing.T) {
	r := start(t, newPath(t), 10)
	defer r.stop()
	if _, err := Open(r.path); !errors.Is(err, ErrLocked) {
		t.Errorf("a second Open gives %v", err)
	}
	info, err := os.Stat(r.path)
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

// database returns a bbolt file with whatever fill puts in it.
func database(t *testing.T, fill func(*bbolt.Tx) error) []byte {
	t.Helper()
	path := newPath(t)
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, db.Update(fill))
	must(t, db.Close())
	return read(t, path)
}

func TestAFileWhoseCreationWasInterruptedOpens(t *testing.T) {
	for _, data := range [][]byte{nil, database(t, func(*bbolt.Tx) error { return nil })} {
		start(t, write(t, data), 10).stop()
	}
}

const goodCounters = 3000

func goodFile(t *testing.T) []byte {
	t.Helper()
	r := start(t, newPath(t), goodCounters)
	r.takeFromEach(0, goodCounters, monthly)
	r.stop()
	return read(t, r.path)
}

func TestABadFileIsReportedAndLeftAsItIs(t *testing.T) {
	good := goodFile(t)
	flipped := bytes.Clone(good)
	flipped[100_000] ^= 1
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"short text":        {[]byte("domain: api\n"), "not an rlsd state file"},
		"long text":         {bytes.Repeat([]byte("domain: api\n"), 10_000), "not an rlsd state file"},
		"cut in the header": {good[:5000], "damaged"},
		"cut in the data":   {good[:100_000], "damaged"},
		"a flipped bit":     {flipped, "damaged"},
		"another database": {database(t, func(tx *bbolt.Tx) error {
			_, err := tx.CreateBucket([]byte("users"))
			return err
		}), "not an rlsd state file"},
		"a later format": {database(t, func(tx *bbolt.Tx) error {
			must(t, createBuckets(tx))
			return tx.Bucket(aboutBucket).Put(formatKey, []byte("2"))
		}), `format "2"`},
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, c.data)
			if _, err := Open(path); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if !bytes.Equal(read(t, path), c.data) {
				t.Error("the file has changed")
			}
		})
	}
}

// The first two pages are left out. They take turns as the header, so damage to one looks like a
// crash during a save, and the save before it counts.
func TestDamageToAnyPageIsReportedOrHarmless(t *testing.T) {
	good := goodFile(t)
	pageSize := os.Getpagesize()
	random := rand.NewChaCha8([32]byte{})
	reported := 0
	for page := 2; page < len(good)/pageSize; page++ {
		for _, from := range []int{0, 16} { // with and without the page's own header
			data := bytes.Clone(good)
			_, _ = random.Read(data[page*pageSize+from : (page+1)*pageSize])
			path := write(t, data)
			file, err := Open(path)
			if err != nil {
				reported++
				continue
			}
			must(t, file.Close())
			r := start(t, path, goodCounters)
			r.wantUsed(0, goodCounters, monthly, 1)
			r.stop()
		}
	}
	if reported == 0 {
		t.Error("no damage was reported")
	}
}
