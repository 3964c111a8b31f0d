package algorithms

// fixedWindow counts from zero in each window. Used is the cost in the window that ends at At.
type fixedWindow struct{}

func (*fixedWindow) advance(c *Counter, ch *Charge, now Micros) {
	l := &ch.Limit
	switch {
	case now >= c.At:
		c.Used = 0
		c.At = l.WindowEnd(now)
	case steppedBack(c.At-l.Period, l, now):
		c.At = l.WindowEnd(now)
		c.Changed = true
	}
}

func (*fixedWindow) add(c *Counter, ch *Charge, _ Micros) {
	c.Used = min(c.Used+ch.Cost, MaxCost)
}

func (*fixedWindow) refund(c *Counter, _ *Limit, cost int64, _ Micros) { c.subtract(cost) }

func (*fixedWindow) undo(c *Counter, ch *Charge, _ Micros) {
	if c.At == ch.Mark {
		c.subtract(ch.Cost)
	}
}

func (a *fixedWindow) backfill(c *Counter, ch *Charge, now Micros) {
	if c.At == ch.Mark {
		a.add(c, ch, now)
		c.Changed = true
	}
}

func (*fixedWindow) startFrom(c, other *Counter) { c.State = other.State }

func (*fixedWindow) read(c *Counter, _ *Charge, r *Reading) { r.State = c.State }

func (*fixedWindow) expiry(c *Counter, _ *Limit) Micros {
	if c.Used == 0 {
		return 0
	}
	return c.At
}

func (*fixedWindow) usage(s *State, _ *Limit, _ Micros) int64 { return s.Used }

func (*fixedWindow) fitsAt(s *State, ch *Charge) Micros {
	if s.Used+ch.Need <= ch.Limit.Count {
		return 0
	}
	return s.At
}

func (*fixedWindow) resetAt(s *State, _ *Limit) Micros { return s.At }

func (*fixedWindow) mark(s *State, _ *Limit) Micros { return s.At }
