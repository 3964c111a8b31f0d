//go:build unix

package threads

import (
	"syscall"
	"time"
)

// cpuTime returns the user and system time that the process has used.
func cpuTime() (used time.Duration, known bool) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err == nil
}
