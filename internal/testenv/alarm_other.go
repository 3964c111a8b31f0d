//go:build !linux

package testenv

import "time"

// alarm is time.Sleep, which is exact enough outside Linux.
type alarm struct{}

func newAlarm() (*alarm, error) { return new(alarm), nil }

func (*alarm) sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

func (*alarm) close() {}
