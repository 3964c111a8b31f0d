package fleet

import (
	"fmt"
	"strings"

	"github.com/rlsd/rlsd/internal/algorithms"
)

// Decade is a period so long that no run sees a window end or a bucket refill.
const Decade = "87600h"

// InEachAlgorithm returns a limit for each algorithm. It applies to the attributes that [Caller]
// returns for its name. more is further fields, such as "ban: 1h".
func InEachAlgorithm(name string, count int, period string, more ...string) string {
	var limits strings.Builder
	for _, algorithm := range algorithms.Names() {
		fields := append([]string{"algorithm: " + algorithm}, more...)
		if algorithm == algorithms.LeakyBucket.String() {
			fields = append(fields, fmt.Sprint("queue: ", count-1)) // the first request does not queue
		}
		fmt.Fprintf(&limits, "  - {name: %[1]s_%[2]s, when: {limit: %[1]s, algorithm: %[2]s}, per: [user], rate: %d/%s, %s}\n",
			name, algorithm, count, period, strings.Join(fields, ", "))
	}
	return limits.String()
}

// Caller returns the attributes of a user of one of the limits from [InEachAlgorithm].
func Caller(limit, algorithm, user string) map[string]string {
	return map[string]string{"limit": limit, "algorithm": algorithm, "user": user}
}
