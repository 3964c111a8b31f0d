package table

import "github.com/rlsd/rlsd/internal/algorithms"

// Rank is the kind of an entry. Lower ranks are evicted first.
type Rank uint8

const (
	// Short is a counter whose period is under an hour.
	Short Rank = iota
	// Long is a counter whose period is an hour or more.
	Long
	// Ban is a counter that is banned, whatever its period.
	Ban

	// RankCount is the number of ranks.
	RankCount = iota
)

func (r Rank) String() string { return [RankCount]string{"short", "long", "ban"}[r] }

// Worth is what is lost by forgetting an entry; a greater one is a greater loss. It is a rank in
// the high bits and a level in the low bits. The state file stores it.
type Worth uint16

// A level is the share of its limit that a counter has used, from 0 to fullLevel, or refusingLevel.
const (
	levelBits     = 14
	refusingLevel = 1<<levelBits - 1
	fullLevel     = refusingLevel - 1
)

// WorthOf returns the worth of a counter that has used so much of its limit. The verdict says
// whether it is refusing or banned.
func WorthOf(limit *algorithms.Limit, used int64, verdict algorithms.Verdict) Worth {
	rank := Short
	if verdict == algorithms.Banned {
		rank = Ban
	} else if limit.Period >= algorithms.Hour {
		rank = Long
	}
	if verdict != algorithms.Fits {
		return rank.at(refusingLevel)
	}
	share := float32(max(used, 0)) / float32(max(limit.Capacity(), 1))
	return rank.at(uint16(min(share, 1) * fullLevel))
}

// Rank returns the rank of w.
func (w Worth) Rank() Rank { return Rank(w >> levelBits) }

func (r Rank) at(level uint16) Worth { return Worth(r)<<levelBits | Worth(level) }
