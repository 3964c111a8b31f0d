package limitfile

import (
	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/descriptors"
)

// counting reads the fields that tune r.Limit, which has its count, its period and the
// algorithm to use if they imply none.
func (l *loader) counting(f *fields, r *descriptors.Rule) {
	l.algorithm(f, &r.Limit)
	if ban := f.get("ban"); ban != nil {
		r.Limit.Ban = l.duration(ban, "ban")
		r.Limit.BanAfter = 1
	}
	if after := f.get("ban_after"); after != nil {
		r.Limit.BanAfter = l.number(after, "ban_after", 1, algorithms.MaxCount)
		if f.get("ban") == nil {
			l.errorf(after, "ban_after needs ban, the length of the ban")
		}
	}
	if most := f.get("ban_max"); most != nil {
		r.Limit.BanMax = l.duration(most, "ban_max")
		if f.get("ban") == nil {
			l.errorf(most, "ban_max needs ban, the length of the first ban")
		} else if r.Limit.BanMax > 0 && r.Limit.BanMax < r.Limit.Ban {
			l.errorf(most, "ban_max is %s, want at least the length of ban", describe(most))
		}
	}
	r.OnFailure = descriptors.OnFailure(l.choice(f.get("on_failure"), "on_failure",
		string(descriptors.FailLocal), string(descriptors.FailAllow), string(descriptors.FailDeny), string(descriptors.FailError)))
	l.tolerance(f, r)
}

// tolerance reads that of a rule whose limit is complete.
func (l *loader) tolerance(f *fields, r *descriptors.Rule) {
	stated := f.get("tolerance")
	if stated == nil {
		if !r.Limit.AlwaysExact() {
			r.Tolerance = l.options.Tolerance
		}
		return
	}
	if err := r.Tolerance.UnmarshalText([]byte(stated.Value)); err != nil {
		l.errorf(stated, "tolerance is %s, %v", describe(stated), err)
	}
	if r.Tolerance > 0 && r.Limit.AlwaysExact() {
		l.errorf(stated, "tolerance cannot go with a queue or a ban, which are always exact; remove one of them")
	}
}

// algorithm reads the algorithm, which burst or queue may imply, and the size of a bucket.
func (l *loader) algorithm(f *fields, limit *algorithms.Limit) {
	named := f.get("algorithm")
	burst := f.get("burst")
	queue := f.get("queue")
	if algorithm, ok := algorithms.Named(l.choice(named, "algorithm", algorithms.Names()...)); ok {
		limit.Algorithm = algorithm
	} else if burst != nil {
		limit.Algorithm = algorithms.TokenBucket
	} else if queue != nil {
		limit.Algorithm = algorithms.LeakyBucket
	}

	var takesBurst, takesQueue bool
	switch limit.Algorithm {
	case algorithms.TokenBucket:
		takesBurst = true
		limit.Burst = max(limit.Count, 1)
	case algorithms.LeakyBucket:
		takesQueue = true
		limit.Burst = 1
	case algorithms.SlidingLog:
		if limit.Count > algorithms.MaxLogCount {
			l.errorf(named, "sliding_log stores every request, so it counts at most %d, not %d; use sliding_window",
				algorithms.MaxLogCount, limit.Count)
		}
	case algorithms.FixedWindow, algorithms.SlidingWindow:
	}

	if burst != nil {
		if !takesBurst {
			l.errorf(burst, "burst is for token_bucket, and this limit is a %s", limit.Algorithm)
		}
		limit.Burst = l.number(burst, "burst", 1, algorithms.MaxCount)
	}
	if queue != nil {
		if !takesQueue {
			l.errorf(queue, "queue is for leaky_bucket, and this limit is a %s", limit.Algorithm)
		}
		limit.Burst = l.number(queue, "queue", 0, algorithms.MaxCount-1) + 1
	}
}

// refuseFields reports those of names that f has, since reason leaves them with no effect.
func (l *loader) refuseFields(f *fields, reason string, names ...string) {
	for _, name := range names {
		if n := f.get(name); n != nil {
			l.errorf(n, "%s cannot go with %s; remove one of them", name, reason)
		}
	}
}
