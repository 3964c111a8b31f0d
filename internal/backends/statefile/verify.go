package statefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
)

var (
	errForeign = errors.New("it is not an rlsd state file; name another, or move it away")
	errDamaged = errors.New("it is damaged; restore it, or move it away to start with no counts")
)

func damaged(cause any) error { return fmt.Errorf("%w (%v)", errDamaged, cause) }

// verify reads the whole of the file at path, which is not empty, and changes nothing.
func verify(path string) (err error) {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() // bbolt does, unless it panics

	// bbolt maps the file into memory and trusts it, so damage may end in a panic or a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
			// The mapping is left behind, and would keep the lock.
			_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		}
	}()

	db, err := bbolt.Open(path, 0, &bbolt.Options{
		ReadOnly:        true,
		PreLoadFreelist: true,
		Timeout:         lockWait,
		OpenFile:        func(string, int, fs.FileMode) (*os.File, error) { return file, nil },
	})
	var systemErr syscall.Errno
	switch {
	case errors.Is(err, bbolterrors.ErrTimeout), errors.As(err, &systemErr):
		return err
	case errors.Is(err, bbolterrors.ErrInvalid):
		return errForeign
	case err != nil:
		return damaged(err)
	}
	defer db.Close()

	info, err := file.Stat()
	if err != nil {
		return err
	}
	return db.View(func(tx *bbolt.Tx) error { return verifyDatabase(tx, info.Size()) })
}

func verifyDatabase(tx *bbolt.Tx, fileSize int64) error {
	if fileSize < tx.Size() {
		return damaged(fmt.Sprintf("it has %d bytes of %d", fileSize, tx.Size()))
	}
	// A process that is killed as it creates the file leaves one with no buckets.
	if first, _ := tx.Cursor().First(); first != nil {
		if err := verifyBuckets(tx); err != nil {
			return err
		}
	}
	var err error
	for problem := range tx.Check() { // it must be read to the end
		err = damaged(problem)
	}
	return err
}

func verifyBuckets(tx *bbolt.Tx) error {
	about := tx.Bucket(aboutBucket)
	if about == nil {
		return errForeign
	}
	if found := string(about.Get(formatKey)); found != format {
		return fmt.Errorf("it has format %.10q and this rlsd reads %q; run the release that wrote it", found, format)
	}
	for _, name := range [][]byte{countersBucket, boardBucket} {
		bucket := tx.Bucket(name)
		if bucket == nil {
			return damaged("it has no " + string(name))
		}
		if err := bucket.ForEach(verifyValue); err != nil {
			return err
		}
	}
	return nil
}

func verifyValue(key, value []byte) error {
	if len(value) < crc32.Size {
		return damaged("a value is too short")
	}
	if checksum(key, contents(value)) != binary.BigEndian.Uint32(value[len(value)-crc32.Size:]) {
		return damaged("a checksum is wrong")
	}
	return nil
}
