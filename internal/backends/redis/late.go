package redis

import "github.com/rlsd/rlsd/internal/backends"

// lateCharge is a charge of a round that has timed out. Such a round is never used again.
type lateCharge struct {
	round *round
	index int
}

// Then implements [backends.Late].
func (l lateCharge) Then(follow func(backends.Outcome)) {
	r := l.round
	r.followersMu.Lock()
	if r.followers == nil {
		r.followers = map[int]func(backends.Outcome){}
	}
	r.followers[l.index] = follow
	r.followersMu.Unlock()

	if r.finished[l.index].Load() {
		r.tellFollower(l.index)
	}
}

// tellFollower gives the outcome of a finished charge to its follower, unless it has none yet or
// has been told.
func (r *round) tellFollower(index int) {
	r.followersMu.Lock()
	follow := r.followers[index]
	delete(r.followers, index)
	r.followersMu.Unlock()

	if follow != nil {
		follow(r.charges[index].Outcome)
	}
}
