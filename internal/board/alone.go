package board

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"
)

// Disk keeps a single replica's table across restarts. Names and values are opaque bytes. Calls
// come one at a time.
type Disk interface {
	// LoadBoard returns everything that has been saved.
	LoadBoard() (map[string]string, error)
	// SaveBoard makes all the changes or none, and returns once they are on disk. An empty value
	// removes its name.
	SaveBoard(changes map[string]string) error
}

// Alone is the Store of a single replica, whose cache is the table. The zero value saves nothing.
type Alone struct {
	disk  Disk
	saved map[string]string // what the disk had at the start
}

// NewAlone returns a store that starts with what disk has, and saves every change there except
// those to signals, which are soon measured again. disk may be nil.
func NewAlone(disk Disk) (Store, error) {
	if disk == nil {
		return Alone{}, nil
	}
	saved, err := disk.LoadBoard()
	if err != nil {
		return nil, fmt.Errorf("loading bans and overrides: %w", err)
	}
	return Alone{disk: disk, saved: saved}, nil
}

// ReadBoard implements [Store].
func (a Alone) ReadBoard(_ context.Context, known string) (Update, error) {
	if known == "" && len(a.saved) > 0 {
		return Update{Version: "saved", Fields: a.saved, Whole: true}, nil
	}
	return Update{Version: known}, nil
}

// WriteBoard implements [Store]. With no other writer, the version need not change.
func (a Alone) WriteBoard(_ context.Context, known string, changes map[string]string) (string, bool, error) {
	lasting := maps.Clone(changes)
	maps.DeleteFunc(lasting, func(field, _ string) bool { return kindOf(strings.TrimPrefix(field, stampPrefix)) == Signals })
	if a.disk == nil || len(lasting) == 0 {
		return known, true, nil
	}
	err := a.disk.SaveBoard(lasting)
	return known, err == nil, err
}

// Time implements [Store].
func (Alone) Time(context.Context) (time.Time, error) { return time.Now(), nil }
