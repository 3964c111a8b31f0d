package algorithms

// slidingWindow estimates the cost in the last period from two fixed windows: the current one,
// which ends at At, and the one before. It knows the cost of each and the times of its first and
// last charge, and assumes that the rest was spread evenly between those.
type slidingWindow struct{}

// window is the charges of one fixed window. The zero value has none.
type window struct {
	cost        int64
	first, last Micros
}

func (s *State) current() window {
	return window{cost: s.Used, first: Micros(s.Details[0]), last: Micros(s.Details[1])}
}

func (s *State) previous() window {
	return window{cost: s.Carry, first: Micros(s.Details[2]), last: Micros(s.Details[3])}
}

func (s *State) setCurrent(w window) {
	s.Used = w.cost
	s.Details[0] = int64(w.first)
	s.Details[1] = int64(w.last)
}

func (s *State) setPrevious(w window) {
	s.Carry = w.cost
	s.Details[2] = int64(w.first)
	s.Details[3] = int64(w.last)
}

// costAfter estimates the cost that was charged after cutoff. It is exact for charges of 1 that
// are evenly spaced, and so for any one or two of them.
func (w window) costAfter(cutoff Micros) int64 {
	switch {
	case w.cost == 0 || cutoff >= w.last:
		return 0
	case cutoff < w.first:
		return w.cost
	}
	// The first charge is out. Of the others, the share that is still in is rounded up.
	length := int64(w.last - w.first)
	cost, _ := mulDiv(w.cost-1, int64(w.last-cutoff), length-1, length)
	return cost
}

// cutoffFor returns the first cutoff after which the cost is at most room, or zero if it always is.
func (w window) cutoffFor(room int64) Micros {
	switch {
	case w.cost <= room:
		return 0
	case w.cost == 1:
		return w.first
	}
	stillIn, _ := mulDiv(room, int64(w.last-w.first), 0, w.cost-1)
	return w.last - Micros(stillIn)
}

// with returns w and a cost that was charged at any moment in it.
func (w window) with(cost int64, at Micros) window {
	if w.cost == 0 {
		return window{cost: cost, first: at, last: at}
	}
	return window{cost: min(w.cost+cost, MaxCost), first: min(w.first, at), last: max(w.last, at)}
}

// without returns the part of w after cutoff, less a cost.
func (w window) without(cost int64, cutoff Micros) window {
	left := w.costAfter(cutoff) - cost
	if left <= 0 {
		return window{}
	}
	return window{cost: left, first: max(w.first, cutoff+1), last: w.last}
}

func (a *slidingWindow) advance(c *Counter, ch *Charge, now Micros) {
	l := &ch.Limit
	if steppedBack(c.At-l.Period, l, now) {
		lastCharge := max(c.current().last, c.At-l.Period)
		usage := a.usage(&c.State, l, lastCharge)
		c.State = State{At: l.WindowEnd(now)}
		c.addToCurrent(usage, now)
		c.Changed = true
	}
	if now >= c.At {
		ended := c.current()
		c.State = State{At: l.WindowEnd(now)}
		c.setPrevious(ended)
	}
	if c.previous().last <= now-l.Period {
		c.setPrevious(window{})
	}
}

func (*slidingWindow) add(c *Counter, ch *Charge, now Micros) {
	windowStart := c.At - ch.Limit.Period
	c.addToCurrent(ch.Cost, max(now, windowStart))
}

func (s *State) addToCurrent(cost int64, at Micros) {
	if cost == 0 {
		return
	}
	w := s.current()
	if w.cost == 0 {
		w.first = at
	}
	w.last = max(w.last, at)
	w.cost = min(w.cost+cost, MaxCost)
	s.setCurrent(w)
}

// refund takes cost off the current window, and what that lacks off the previous one.
func (*slidingWindow) refund(c *Counter, l *Limit, cost int64, now Micros) {
	fromCurrent := min(cost, c.Used)
	c.refundCurrent(fromCurrent)
	c.refundPrevious(cost-fromCurrent, now-l.Period)
}

func (c *Counter) refundCurrent(cost int64) {
	c.subtract(cost)
	if c.Used == 0 {
		c.setCurrent(window{})
	}
}

func (c *Counter) refundPrevious(cost int64, cutoff Micros) {
	if cost > 0 && c.Carry > 0 {
		c.setPrevious(c.previous().without(cost, cutoff))
		c.Changed = true
	}
}

// undo goes by the end of the window in which the take was made.
func (*slidingWindow) undo(c *Counter, ch *Charge, now Micros) {
	switch ch.Mark {
	case c.At:
		c.refundCurrent(ch.Cost)
	case c.At - ch.Limit.Period:
		c.refundPrevious(ch.Cost, now-ch.Limit.Period)
	}
}

func (*slidingWindow) backfill(c *Counter, ch *Charge, now Micros) {
	period := ch.Limit.Period
	at := min(ch.Mark, now)
	switch {
	case at >= c.At-period:
		c.setCurrent(c.current().with(ch.Cost, at))
	case at > now-period:
		c.setPrevious(c.previous().with(ch.Cost, at))
	default:
		return
	}
	c.Changed = true
}

func (*slidingWindow) startFrom(c, other *Counter) { c.State = other.State }

func (*slidingWindow) read(c *Counter, _ *Charge, r *Reading) { r.State = c.State }

func (*slidingWindow) expiry(c *Counter, l *Limit) Micros {
	lastCharge := max(c.current().last, c.previous().last)
	if lastCharge == 0 {
		return 0
	}
	return lastCharge + l.Period
}

func (*slidingWindow) usage(s *State, l *Limit, now Micros) int64 {
	return s.Used + s.previous().costAfter(now-l.Period)
}

func (*slidingWindow) fitsAt(s *State, ch *Charge) Micros { return s.roomAt(&ch.Limit, ch.Need) }

// roomAt returns the first moment at which need, at most the count, fits.
func (s *State) roomAt(l *Limit, need int64) Micros {
	room := l.Count - need
	if s.Used > room { // some of the current window has to go, after all of the previous one
		return s.current().cutoffFor(room) + l.Period
	}
	return s.previous().cutoffFor(room-s.Used) + l.Period
}

// resetAt is the end of the window, unless the counter will still be full then.
func (*slidingWindow) resetAt(s *State, l *Limit) Micros {
	if l.Count == 0 || s.Used < l.Count {
		return s.At
	}
	return s.roomAt(l, 1)
}

func (*slidingWindow) mark(s *State, _ *Limit) Micros { return s.At }
