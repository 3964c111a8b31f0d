// Package statefile keeps the counters of a memory store, and the board, across restarts.
//
// The file is a bbolt database. Counters are a log of chunks of records, because their keys are
// random: with a database key for each, a busy second would rewrite nearly every page.
// docs/architecture.md describes the format.
package statefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
)

// format is the version of the stored format.
const format = "1"

// lockWait is how long to wait for another process, which may be exiting, to let go of the file.
const lockWait = time.Second

var (
	aboutBucket    = []byte("rlsd")
	countersBucket = []byte("counters")
	boardBucket    = []byte("board")
	formatKey      = []byte("format")
)

// ErrLocked means that another process has the file open.
var ErrLocked = errors.New("another process is using it")

// File is an open state file, which no other process can open. It is safe for concurrent use.
type File struct {
	db *bbolt.DB
}

// Open opens the file at path. If there is none it creates one, for its owner only. A file that
// is damaged, or that rlsd did not write, is an error and is left as it is.
func Open(path string) (*File, error) {
	db, err := open(path)
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	if err != nil {
		return nil, err
	}
	return &File{db: db}, nil
}

func open(path string) (*bbolt.DB, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return create(path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() == 0:
		return create(path)
	}
	if err := verify(path); err != nil {
		return nil, err
	}
	return openToWrite(path)
}

// create empties the file again if it fails halfway, as on a full disk. Otherwise the next start
// would take it for a damaged one.
func create(path string) (*bbolt.DB, error) {
	db, err := openToWrite(path)
	if errors.Is(err, syscall.ENOSPC) {
		_ = os.Truncate(path, 0) // the first error says more
	}
	return db, err
}

func openToWrite(path string) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
	if err != nil {
		return nil, err
	}
	if db.View(requireBuckets) == nil { // with no write, so that the counters load from a full disk
		return db, nil
	}
	if err := db.Update(createBuckets); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func requireBuckets(tx *bbolt.Tx) error {
	if tx.Bucket(aboutBucket) == nil {
		return bbolterrors.ErrBucketNotFound
	}
	return nil
}

func createBuckets(tx *bbolt.Tx) error {
	for _, name := range [][]byte{aboutBucket, countersBucket, boardBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(aboutBucket).Put(formatKey, []byte(format))
}

// Close releases the file. Stop its [Saver] first.
func (f *File) Close() error { return f.db.Close() }

// boardPrefix starts each key of the board, whose names may be empty.
const boardPrefix = "/"

// LoadBoard implements board.Disk.
func (f *File) LoadBoard() (map[string]string, error) {
	board := map[string]string{}
	err := f.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(boardBucket).ForEach(func(key, value []byte) error {
			board[string(key[len(boardPrefix):])] = string(contents(value))
			return nil
		})
	})
	return board, err
}

// SaveBoard implements board.Disk.
func (f *File) SaveBoard(changes map[string]string) error {
	err := f.db.Update(func(tx *bbolt.Tx) error {
		for name, value := range changes {
			if err := change(tx.Bucket(boardBucket), []byte(boardPrefix+name), []byte(value)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing the state file: %w", err)
	}
	return nil
}

// change stores contents under key, followed by a checksum, since bbolt has none for values. Empty
// contents remove the key.
func change(bucket *bbolt.Bucket, key, contents []byte) error {
	if len(contents) == 0 {
		return bucket.Delete(key)
	}
	return bucket.Put(key, binary.BigEndian.AppendUint32(contents, checksum(key, contents)))
}

// contents returns a stored value without its checksum.
func contents(value []byte) []byte { return value[:len(value)-crc32.Size] }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, contents []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, contents)
}
