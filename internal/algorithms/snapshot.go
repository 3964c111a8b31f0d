package algorithms

// Snapshot is what a reading tells about its counter. It has no pointers. Its zero value is a
// counter that has never been read.
type Snapshot struct {
	// Now is the time of the reading.
	Now Micros
	State
	// BanEnd is zero unless the counter was banned.
	BanEnd Micros
}

// Snapshot returns what r, the reading of ch, tells about the counter.
func (ch *Charge) Snapshot(r *Reading) Snapshot {
	s := Snapshot{Now: r.Now, State: r.State, BanEnd: r.BanEnd}
	if ch.Limit.Algorithm.KeepsLog() && r.Carry != 0 {
		s.Details[shortfallDetail] = s.shortfall(ch)
	}
	return s
}

// shortfall returns the cost that has to expire from a log before ch fits.
func (s *Snapshot) shortfall(ch *Charge) int64 { return s.Used + ch.Need - ch.Limit.Count }

// Usage returns the part of the capacity that was not available at the time of s.
func (s *Snapshot) Usage(l *Limit) int64 { return l.Algorithm.arithmetic().usage(&s.State, l, s.Now) }

// Decides reports whether s tells exactly when ch will fit, if nothing else is charged. That of a
// log does so only for a charge like the one that it refused.
func (s *Snapshot) Decides(ch *Charge) bool {
	if !ch.Limit.Algorithm.KeepsLog() || ch.Need > ch.Limit.Count {
		return true
	}
	return s.Details[shortfallDetail] == max(s.shortfall(ch), 0)
}

// Counter returns the counter that s was read from, without its strikes. The entries of a log are
// a guess.
func (s *Snapshot) Counter(l *Limit) Counter {
	c := Counter{State: s.State}
	if s.BanEnd != 0 {
		c.Ban = Ban{End: s.BanEnd, Length: s.BanEnd - s.Now}
	}
	if l.Algorithm.KeepsLog() && s.Used > 0 {
		c.State = State{Used: s.Used}
		c.Log = s.guessLog(l)
	}
	return c
}

// CounterAtMost is Counter, except that a log's usage is all in its newest entry. So the counter
// never has room that the real one lacks.
func (s *Snapshot) CounterAtMost(l *Limit) Counter {
	if l.Algorithm.KeepsLog() && s.Used > 0 {
		return Counter{State: State{Used: s.Used}, Log: logOf(s.Used, s.At)}
	}
	return s.Counter(l)
}

// guessLog starts with what is known to expire first, and spreads the rest evenly up to the
// newest entry.
func (s *Snapshot) guessLog(l *Limit) Log {
	first := entry{at: Micros(s.Details[oldestDetail]), sum: 1}
	if shortfall := s.Details[shortfallDetail]; shortfall > 0 {
		first = entry{at: Micros(s.Carry), sum: shortfall}
	}
	rest := s.Used - first.sum
	steps := min(rest, slicesPerPeriod)

	log := Log{entries: make([]entry, 0, 1+steps)}
	log.add(l, first.sum, first.at)
	for step := int64(1); step <= steps; step++ {
		at := first.at + (s.At-first.at)*Micros(step)/Micros(steps)
		log.add(l, first.sum+rest*step/steps-log.total(), at)
	}
	return log
}

// GrowthSince returns the cost that was added between an earlier snapshot and s, less what was
// given back. It misses whatever had lapsed again by the time of s.
func (s *Snapshot) GrowthSince(earlier *Snapshot, l *Limit) int64 {
	if l.Algorithm.KeepsLog() {
		return s.logGrowthSince(earlier, l)
	}
	arithmetic := l.Algorithm.arithmetic()
	left := Counter{State: earlier.State}
	arithmetic.advance(&left, &Charge{Limit: *l, Op: Inspect}, s.Now)
	return s.Usage(l) - arithmetic.usage(&left.State, l, s.Now)
}

func (s *Snapshot) logGrowthSince(earlier *Snapshot, l *Limit) int64 {
	if s.Used == 0 || earlier.At+l.Period <= s.Now { // the running sum may have started afresh
		return s.Used
	}
	const half = sumWrap / 2
	growth := (s.Details[sumDetail]-earlier.Details[sumDetail]+half)&(sumWrap-1) - half
	return max(min(growth, s.Used), -earlier.Used)
}
