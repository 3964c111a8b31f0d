package load

import (
	"fmt"
	"syscall"
)

// CPU is user and system time, in microseconds a decision.
type CPU struct {
	Processes map[int]float64 `json:"processes,omitempty"` // by id, for Config.PIDs
	Total     float64         `json:"total"`               // of Processes
	Generator float64         `json:"generator"`           // this process
}

// cpuMeter has the CPU seconds that processes had used at one moment.
type cpuMeter struct {
	pids    []int
	seconds map[int]float64
	own     float64
}

func startCPUMeter(pids []int) (*cpuMeter, error) {
	m := &cpuMeter{pids: pids, seconds: map[int]float64{}}
	for _, pid := range pids {
		seconds, err := cpuSeconds(pid)
		if err != nil {
			return nil, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
		}
		m.seconds[pid] = seconds
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return nil, fmt.Errorf("reading the generator's CPU time: %w", err)
	}
	m.own = float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	return m, nil
}

// finish fills in result.CPU from the time used since the meter started.
func (m *cpuMeter) finish(result *Result) error {
	end, err := startCPUMeter(m.pids)
	if err != nil || result.Decisions() == 0 {
		return err
	}
	scale := 1e6 / float64(result.Decisions())
	result.CPU = CPU{Processes: map[int]float64{}, Generator: (end.own - m.own) * scale}
	for pid, before := range m.seconds {
		used := (end.seconds[pid] - before) * scale
		result.CPU.Processes[pid] = used
		result.CPU.Total += used
	}
	return nil
}
