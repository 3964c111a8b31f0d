package board

import (
	"context"
	"time"
)

// Store keeps the table's fields and their version, which is empty until the first write. A
// version is never used twice, even by a store that has lost writes.
type Store interface {
	// ReadBoard returns what has changed since the version known.
	ReadBoard(ctx context.Context, known string) (Update, error)
	// WriteBoard makes changes atomically, if the version still equals known, and returns the
	// new version. An empty value removes its field.
	WriteBoard(ctx context.Context, known string, changes map[string]string) (version string, written bool, err error)
	// Time reads the store's clock.
	Time(ctx context.Context) (time.Time, error)
}

// Update brings a reader from the version that it knows to the current one.
type Update struct {
	Version string
	// Fields has the current value of every field that has been written since, changed or not. It
	// is empty for one that has been removed.
	Fields map[string]string
	// Whole means that Fields is the whole table, because the store cannot tell what has changed.
	Whole bool
}
