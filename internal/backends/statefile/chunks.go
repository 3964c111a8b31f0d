package statefile

import (
	"encoding/binary"

	"go.etcd.io/bbolt"

	"github.com/rlsd/rlsd/internal/backends/memory"
)

// restore gives store every chunk, and returns their total size.
func (f *File) restore(store *memory.Store) (size int, err error) {
	defer f.releasePages()
	err = f.db.View(func(tx *bbolt.Tx) error {
		return store.Restore(func(yield func([]byte) bool) {
			cursor := tx.Bucket(countersBucket).Cursor()
			for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
				size += len(value)
				if !yield(contents(value)) {
					return
				}
			}
		})
	})
	return size, err
}

// appendChunks adds chunks to the end of the log, all or none.
func (f *File) appendChunks(chunks [][]byte) error {
	defer f.releasePages()
	return f.db.Update(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(countersBucket)
		bucket.FillPercent = 1 // keys only rise, so a page needs no room for later ones
		for _, chunk := range chunks {
			number, err := bucket.NextSequence()
			if err != nil {
				return err
			}
			if err := change(bucket, binary.BigEndian.AppendUint64(nil, number), chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

// keepLastChunks removes all chunks but the newest few.
func (f *File) keepLastChunks(count int) error {
	defer f.releasePages()
	return f.db.Update(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(countersBucket)
		oldest, _ := bucket.Cursor().First()
		if oldest == nil {
			return nil
		}
		for number := binary.BigEndian.Uint64(oldest); number+uint64(count) <= bucket.Sequence(); number++ {
			if err := bucket.Delete(binary.BigEndian.AppendUint64(nil, number)); err != nil {
				return err
			}
		}
		return nil
	})
}
