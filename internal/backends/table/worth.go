package table

import "github.com/rlsd/rlsd/internal/algorithms"

// Rank is the kind of an entry. Lower ranks are evicted first.
type Rank uint8

const (
	// Short is a counter whose period is under an hour.
	Short Rank = iota
	// Long is a counter whose period is from an hour to a day.
	Long
	// Longest is a counter whose period is over a day.
	Longest
	// Ban is a counter that is banned, whatever its period.
	Ban

	// RankCount is the number of ranks.
	RankCount = iota
)

func (r Rank) String() string { return [RankCount]string{"short", "long", "longest", "ban"}[r] }

// Worth is what is lost by forgetting an entry; a greater one is a greater loss. It is a rank in
// the high bits and a level in the low bits. The state file stores it.
type Worth uint16

// A level is the share of its limit that a counter has used, from 0 to fullLevel, or refusingLevel.
// A ban's level is the worth that its counter has without the ban, less the last rankBits bits.
const (
	rankBits      = 2
	levelBits     = 14
	refusingLevel = 1<<levelBits - 1
	fullLevel     = refusingLevel - 1
)

// WorthOf returns the worth of a counter that has used so much of its limit. The verdict says
// whether it is refusing or banned.
func WorthOf(limit *algorithms.Limit, used int64, verdict algorithms.Verdict) Worth {
	rank := rankOf(limit.Period)
	if verdict == algorithms.Over {
		return rank.at(refusingLevel)
	}
	share := float32(max(used, 0)) / float32(max(limit.Capacity(), 1))
	worth := rank.at(uint16(min(share, 1) * fullLevel))
	if verdict == algorithms.Banned {
		return Ban.at(uint16(worth >> rankBits))
	}
	return worth
}

func rankOf(period algorithms.Micros) Rank {
	switch {
	case period < algorithms.Hour:
		return Short
	case period <= algorithms.Day:
		return Long
	default:
		return Longest
	}
}

// afterBan returns what a banned counter is worth once its ban has ended.
func (w Worth) afterBan() Worth { return w << rankBits }

// Rank returns the rank of w.
func (w Worth) Rank() Rank { return Rank(w >> levelBits) }

func (r Rank) at(level uint16) Worth { return Worth(r)<<levelBits | Worth(level) }
