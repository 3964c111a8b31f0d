package board

import (
	"context"
	"time"
)

// Now returns the time by the store's clock, which all replicas share. It never waits. Until the
// store has first answered, it is the replica's own time.
func (b *Board) Now() time.Time {
	return time.Now().Round(0).Add(time.Duration(b.clockOffset.Load()))
}

// setClock asks the store for its time, and corrects Now. It does not if that time lies between
// the question and the answer, so a slow answer does not disturb it. The caller holds storeLock.
func (b *Board) setClock(ctx context.Context) error {
	asked := b.Now()
	storeTime, err := b.store.Time(ctx)
	if err != nil {
		return err
	}
	b.clockSet = true
	answered := b.Now()
	if !storeTime.Before(asked) && !storeTime.After(answered) {
		return nil
	}
	halfway := asked.Add(answered.Sub(asked) / 2)
	b.clockOffset.Add(int64(storeTime.Sub(halfway)))
	b.table.expire() // some may have been taken for expired
	return nil
}
