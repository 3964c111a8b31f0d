package algorithms

// slidingLog remembers when each cost was charged. Used is the total of the counter's Log.
//
// In a reading, At is the time of the newest entry. If the charge did not fit, Carry is the
// time of the entry whose expiry makes room for it.
type slidingLog struct{}

// The Details of a log's reading. All are zero if the log is empty.
const (
	// oldestDetail is the time of the oldest entry.
	oldestDetail = iota
	// sumDetail is the running sum, modulo sumWrap. Only the difference of two has a meaning.
	sumDetail
	// shortfallDetail is the cost that expires by Carry. Only a [Snapshot] has it.
	shortfallDetail
)

// sumWrap is where the running sums of a stored log start again from zero.
const sumWrap = 1 << 52

func (*slidingLog) advance(c *Counter, ch *Charge, now Micros) {
	if steppedBack(c.Log.newest(), &ch.Limit, now) {
		c.Log = logOf(c.Log.total(), now)
		c.Changed = true
	}
	c.Log.expire(now - ch.Limit.Period)
	c.Used = c.Log.total()
}

func (*slidingLog) add(c *Counter, ch *Charge, now Micros) {
	c.Log.add(&ch.Limit, ch.Cost, now)
	c.Used = c.Log.total()
}

func (*slidingLog) refund(c *Counter, _ *Limit, cost int64, _ Micros) {
	c.subtract(cost)
	c.Log.trimTo(c.Used)
}

func (*slidingLog) undo(c *Counter, ch *Charge, _ Micros) {
	if c.Log.undo(ch.Cost, ch.Mark) {
		c.Used = c.Log.total()
		c.Changed = true
	}
}

func (*slidingLog) backfill(c *Counter, ch *Charge, now Micros) {
	at := min(ch.Mark, now)
	if at > now-ch.Limit.Period {
		c.Log.insert(&ch.Limit, ch.Cost, at)
		c.Used = c.Log.total()
		c.Changed = true
	}
}

// startFrom makes one entry of the other log, which may be too long to duplicate.
func (*slidingLog) startFrom(c, other *Counter) {
	c.Log = logOf(other.Used, other.Log.newest())
	c.Used = other.Used
}

func (*slidingLog) read(c *Counter, ch *Charge, r *Reading) {
	r.Used = c.Used
	r.At = c.Log.newest()
	if c.Used > 0 {
		r.Details[oldestDetail] = int64(c.Log.entries[0].at)
		r.Details[sumDetail] = c.Log.sumBefore(c.Log.Len()) & (sumWrap - 1)
	}
	if r.Verdict != Fits {
		r.Carry = int64(c.Log.frees(c.Used + ch.Need - ch.Limit.Count))
	}
}

func (*slidingLog) expiry(c *Counter, l *Limit) Micros {
	if c.Used == 0 {
		return 0
	}
	return c.Log.newest() + l.Period
}

func (*slidingLog) usage(s *State, _ *Limit, _ Micros) int64 { return s.Used }

func (*slidingLog) fitsAt(s *State, ch *Charge) Micros {
	if s.Used+ch.Need <= ch.Limit.Count {
		return 0
	}
	return Micros(s.Carry) + ch.Limit.Period
}

func (*slidingLog) resetAt(s *State, l *Limit) Micros {
	if s.Used == 0 {
		return 0
	}
	return s.At + l.Period
}

func (*slidingLog) mark(s *State, _ *Limit) Micros { return s.At }
