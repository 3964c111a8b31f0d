package testenv

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm sleeps more exactly than time.Sleep, which on Linux wakes up to a millisecond late.
type alarm struct {
	fd    int
	timer *os.File
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return &alarm{fd: fd, timer: os.NewFile(uintptr(fd), "timerfd")}, nil
}

func (a *alarm) sleep(d time.Duration) error {
	if d <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}, nil); err != nil {
		return err
	}
	var ticks [8]byte
	_, err := a.timer.Read(ticks[:])
	return err
}

func (a *alarm) close() { _ = a.timer.Close() }
