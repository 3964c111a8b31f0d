package explain

import (
	"fmt"
	"math"

	"github.com/rlsd/rlsd/internal/descriptors"
)

// Route says whether a replica that uses Redis would go there for a request.
type Route struct {
	GoesToRedis bool `json:"goes_to_redis"`
	// Reason says why it would, or how far it need not.
	Reason string `json:"reason"`
}

func (r Route) String() string {
	if r.GoesToRedis {
		return "With Redis, the request goes there: " + r.Reason + "."
	}
	return "With Redis, the request need not go there: " + r.Reason + "."
}

// routeOf returns the route of a take with these matches.
func routeOf(matches []descriptors.Match) Route {
	mostReplicas := int64(math.MaxInt64)
	for i := range matches {
		m := &matches[i]
		if !m.Rule.Counts() {
			continue
		}
		if why := whyExact(m); why != "" {
			return Route{GoesToRedis: true, Reason: fmt.Sprintf("%q %s", m.Rule.Name, why)}
		}
		mostReplicas = min(mostReplicas, m.Rule.Tolerance.Of(&m.Limit)/m.Cost)
	}
	if mostReplicas == math.MaxInt64 {
		return Route{Reason: "it touches no counter"}
	}
	return Route{Reason: fmt.Sprintf("a replica that has read its counters admits it while they have room, in a fleet of up to %d", mostReplicas)}
}

// whyExact says why only Redis can decide for m, or returns "".
func whyExact(m *descriptors.Match) string {
	tolerance := m.Rule.Tolerance
	switch {
	case m.Limit.AlwaysExact():
		return "has a queue or a ban, which are always exact"
	case tolerance == 0:
		return "has no tolerance"
	case m.Cost == 0:
		return "is only asked whether it has room"
	case tolerance.Of(&m.Limit) < m.Cost:
		return fmt.Sprintf("has a tolerance of %s of %d, which is less than the cost", tolerance, m.Limit.Capacity())
	default:
		return ""
	}
}
