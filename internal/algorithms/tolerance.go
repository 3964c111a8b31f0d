package algorithms

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Tolerance is the share of its capacity by which a limit may be passed, in hundredths of a percent.
// Zero is exact.
type Tolerance uint16

const (
	percent      = 100
	maxTolerance = 100 * percent
)

// ErrTolerance says how a tolerance is written.
var ErrTolerance = errors.New("want a percentage from 0% to 100%, with its % sign and two decimals at most")

// UnmarshalText reads a tolerance such as "5%", "0.25%" or "0". Any other needs its sign, since 1
// might mean 1% or all.
func (t *Tolerance) UnmarshalText(text []byte) error {
	number, hasSign := strings.CutSuffix(string(text), "%")
	percentage, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	hundredths := math.Round(percentage * percent)
	inRange := hundredths >= 0 && hundredths <= maxTolerance
	isWhole := math.Abs(percentage*percent-hundredths) < 1e-6
	if err != nil || !inRange || !isWhole || (!hasSign && hundredths != 0) {
		return ErrTolerance
	}
	*t = Tolerance(hundredths)
	return nil
}

func (t Tolerance) String() string { return strconv.FormatFloat(float64(t)/percent, 'f', -1, 64) + "%" }

// Of returns the cost by which l may be passed, rounded down.
func (t Tolerance) Of(l *Limit) int64 {
	excess, _ := mulDiv(l.Capacity(), int64(t), 0, maxTolerance)
	return excess
}

// AlwaysExact reports whether l can have no tolerance, because a queue or a ban depends on the
// order of all requests.
func (l *Limit) AlwaysExact() bool { return l.Ban > 0 || l.Algorithm.Queues() }
