package load

import "golang.org/x/sys/unix"

// cpuSeconds reads the CPU clock of a process, which counts nanoseconds over all its threads.
// The times in /proc count hundredths of a second, too coarse for a short run at a low rate.
func cpuSeconds(pid int) (float64, error) {
	// This is the id that clock_getcpuclockid(3) returns.
	const schedulerClock = 2
	clock := int32(^pid<<3 | schedulerClock)

	var used unix.Timespec
	err := unix.ClockGettime(clock, &used)
	return float64(used.Nano()) / 1e9, err
}
