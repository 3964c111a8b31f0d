package copies

import "github.com/rlsd/rlsd/internal/algorithms"

const (
	// recentCharges is about how many charges through each replica the recent growth covers.
	recentCharges = 128
	// A part is at least minPart, and one over wholePart is rounded up to all.
	minPart   = 0.001
	wholePart = 0.98
	// shortMargin widens a part of a short limit, since chance spreads the calls of each window unevenly.
	shortMargin = 1.06
)

// growth is what has lately been added to a counter: in total, and through this replica.
//
// Both fade as the total grows, not as time passes. So all replicas look back over the same
// charges, and their parts add up to about 1.
type growth struct {
	own, total float32
	// usualCost is the mean of this replica's recent costs.
	usualCost float32
}

// add takes in the growth between two readings.
func (g *growth) add(own, total int64, replicas int) {
	g.own += float32(own)
	g.total += float32(total)
	if own > 0 && g.usualCost == 0 {
		g.usualCost = float32(own)
	} else if own > 0 {
		g.usualCost += (float32(own) - g.usualCost) / recentCharges
	}

	span := g.usualCost * float32(recentCharges*replicas)
	if span > 0 && total > 0 {
		kept := span / (span + float32(total))
		g.own *= kept
		g.total *= kept
	}
}

// part returns the share of a counter's room that this replica may give out without Redis.
func (g *growth) part(l *algorithms.Limit, replicas int) float64 {
	isShort := l.Period < algorithms.Hour // so that an excess soon lapses
	switch {
	case g.total <= 0 && isShort:
		return 1
	case g.total <= 0 || g.own <= 0:
		return 1 / float64(replicas)
	}
	part := float64(g.own) / float64(g.total)
	if isShort {
		part *= shortMargin
	}
	if part > wholePart {
		return 1
	}
	return max(part, minPart)
}
