//go:build !unix

package threads

import "time"

func cpuTime() (used time.Duration, known bool) { return 0, false }
