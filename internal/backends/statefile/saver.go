package statefile

import (
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/backends/memory"
)

const (
	// saveEvery leaves a save 1.5 s to finish, if a crash is to lose the last 2 s at most.
	saveEvery = 500 * time.Millisecond
	// maxBatch is about the most bytes in one transaction, which bbolt holds in memory.
	maxBatch = 2 << 20
	// slack is how much the log may grow past twice its compacted size before it is compacted again.
	slack = 4 << 20
)

// Saver writes the changes of a store to a file, in the background. Charges never wait for the disk.
type Saver struct {
	file  *File
	store *memory.Store
	log   *zap.Logger

	ticker  *time.Ticker
	stop    chan struct{}
	stopped chan struct{}
	failing atomic.Bool

	// The rest belongs to the goroutine.

	// batch is the chunks that are not written yet.
	batch     [][]byte
	batchSize int
	// logSize is the bytes of all chunks, and compactSize what they were after the last compaction.
	logSize, compactSize int
	// newChunks counts the chunks since the last compaction began.
	newChunks int
	// gaveUp is why nothing more is written, after Stop.
	gaveUp error
}

// Keep fills store, which is unused, with the counters in the file. It then saves the store's
// changes until [Saver.Stop].
func (f *File) Keep(store *memory.Store, log *zap.Logger) (*Saver, error) {
	size, err := f.restore(store)
	if err != nil {
		return nil, damaged(err)
	}
	store.TrackChanges()
	s := &Saver{
		file:    f,
		store:   store,
		log:     log,
		ticker:  time.NewTicker(saveEvery),
		stop:    make(chan struct{}),
		stopped: make(chan struct{}),
		logSize: size,
	}
	go s.run()
	return s, nil
}

// Failing reports whether the last attempt to write failed.
func (s *Saver) Failing() bool { return s.failing.Load() }

// Stop saves every counter, the short ones too, and ends the saver. An error means that some
// changes are lost.
func (s *Saver) Stop() error {
	close(s.stop)
	<-s.stopped
	return s.gaveUp
}

func (s *Saver) run() {
	defer close(s.stopped)
	defer s.ticker.Stop()
	for s.wait() {
		s.save()
	}
	s.saveChanges() // first, in case the disk or the grace period has no room for the rest
	s.store.MakeAllLasting()
	s.save()
}

// wait returns true when the next save is due, or false once the saver is stopping.
func (s *Saver) wait() bool {
	select {
	case <-s.ticker.C:
		return true
	case <-s.stop:
		return false
	}
}

func (s *Saver) save() {
	s.saveChanges()
	if s.logSize > 2*s.compactSize+slack || s.store.MissedChanges() {
		s.compact()
	}
}

func (s *Saver) saveChanges() {
	s.store.SaveChanges(s.add)
	s.flush()
}

// compact appends every counter and then removes what came before. The log is valid at each step.
//
// Changes are saved meanwhile, but only while they have not written more than the compaction has.
// Otherwise, under a load that keeps the saver busy, it would not end and the file would grow.
func (s *Saver) compact() {
	s.newChunks = 0
	sizeBefore := s.logSize
	s.compactSize = 0
	s.store.SaveAll(func(chunk []byte) {
		s.compactSize += len(chunk)
		s.add(chunk)
		changesSize := s.logSize + s.batchSize - sizeBefore - s.compactSize
		if changesSize > s.compactSize {
			return
		}
		select {
		case <-s.ticker.C:
			s.saveChanges()
		default:
		}
	})
	s.flush()
	s.write(func() error { return s.file.keepLastChunks(s.newChunks) })
	s.logSize -= sizeBefore
}

func (s *Saver) add(chunk []byte) {
	s.batch = append(s.batch, chunk)
	s.batchSize += len(chunk)
	if s.batchSize >= maxBatch {
		s.flush()
	}
}

func (s *Saver) flush() {
	if len(s.batch) == 0 {
		return
	}
	s.write(func() error { return s.file.appendChunks(s.batch) })
	s.newChunks += len(s.batch)
	s.logSize += s.batchSize
	s.batch = nil
	s.batchSize = 0
}

// write repeats a transaction until it succeeds, so that a full disk is only a slow one. It gives
// up if an attempt that began after Stop fails.
func (s *Saver) write(transaction func() error) {
	mayRetry := true
	for s.gaveUp == nil {
		err := transaction()
		s.report(err)
		if err == nil {
			return
		}
		if !mayRetry {
			s.gaveUp = err
		}
		mayRetry = s.wait()
	}
}

// report logs when writes begin to fail, and when they work again.
func (s *Saver) report(err error) {
	wasFailing := s.failing.Swap(err != nil)
	if err != nil && !wasFailing {
		s.log.Error("cannot save counters; a restart would lose the usage from now on", zap.Error(err))
	}
	if err == nil && wasFailing {
		s.log.Info("saving counters again")
	}
}
