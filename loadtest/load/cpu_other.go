//go:build !linux

package load

import "errors"

func cpuSeconds(int) (float64, error) {
	return 0, errors.New("it needs Linux")
}
