package descriptors

import (
	"fmt"
	"strings"

	"github.com/rlsd/rlsd/internal/adaptive"
	"github.com/rlsd/rlsd/internal/algorithms"
)

// Effect says what r does where it applies, in the words of a limit file, such as
// "10/1s token_bucket, burst 50".
func (r *Rule) Effect() string {
	var parts []string
	switch {
	case r.Action == Allow:
		parts = []string{"allow"}
	case r.Action == Deny:
		parts = []string{"deny"}
	case r.Unlimited:
		parts = []string{"unlimited"}
	default:
		parts = describeLimit(&r.Limit)
	}
	if r.Tolerance > 0 {
		parts = append(parts, "tolerance "+r.Tolerance.String())
	}
	if r.Meter != "" {
		parts = append(parts, "meter "+r.Meter)
	}
	for _, s := range r.Scale {
		parts = append(parts, s.Effect())
	}
	for _, s := range r.Shares {
		parts = append(parts, "share "+adaptive.Percent(s.Fraction))
	}
	if r.Regular {
		parts = append(parts, "regular callers only")
	}
	if r.Schedule != nil {
		parts = append(parts, r.Schedule.String())
	}
	if r.Node != nil && r.Node.QuotaMode {
		parts = append(parts, "quota_mode")
	}
	if r.Shadow {
		parts = append(parts, "shadow_mode")
	}
	return strings.Join(parts, ", ")
}

var calendarWords = map[algorithms.Micros]string{
	algorithms.Day: "day", algorithms.Week: "week", algorithms.Month: "month", algorithms.Year: "year",
}

func describeLimit(l *algorithms.Limit) []string {
	rate := fmt.Sprintf("%d/%s %s", l.Count, DescribePeriod(l), l.Algorithm)
	if l.Calendar != nil {
		rate += " in " + l.Calendar.Zone.String()
	}
	parts := []string{rate}
	switch l.Algorithm {
	case algorithms.TokenBucket:
		parts = append(parts, fmt.Sprintf("burst %d", l.Burst))
	case algorithms.LeakyBucket:
		parts = append(parts, fmt.Sprintf("queue %d", l.Burst-1))
	case algorithms.FixedWindow, algorithms.SlidingWindow, algorithms.SlidingLog:
	}
	if l.Ban > 0 {
		parts = append(parts, "ban "+describeLength(l.Ban))
	}
	if l.BanMax > 0 {
		parts = append(parts, "ban_max "+describeLength(l.BanMax))
	}
	if l.BanAfter > 1 {
		parts = append(parts, fmt.Sprintf("ban_after %d", l.BanAfter))
	}
	return parts
}

// DescribePeriod returns the period of l as a `rate` spells it.
func DescribePeriod(l *algorithms.Limit) string {
	if l.Calendar != nil {
		return calendarWords[l.Period]
	}
	return describeLength(l.Period)
}

func describeLength(m algorithms.Micros) string {
	for i, unit := range []algorithms.Micros{algorithms.Day, algorithms.Hour, algorithms.Minute, algorithms.Second} {
		if m%unit == 0 {
			return fmt.Sprintf("%d%c", m/unit, "dhms"[i])
		}
	}
	return fmt.Sprintf("%dms", m/algorithms.Millisecond)
}
