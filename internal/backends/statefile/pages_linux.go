package statefile

import (
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// releasePages takes the pages that bbolt has read out of the process's resident memory, where the
// whole file would otherwise end up. They stay in the page cache.
func (f *File) releasePages() {
	_ = f.db.View(func(tx *bbolt.Tx) error { // a transaction keeps the mapping in place
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, f.db.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED) // it is only advice
		return nil
	})
}
