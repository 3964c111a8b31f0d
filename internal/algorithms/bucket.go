package algorithms

// bucket is a token bucket or a leaky one, which differ only in whether a take waits for its turn.
type bucket struct{}

// tokens is the state of a bucket. It is all zero, apart from at, while the bucket is full.
type tokens struct {
	// owed is the tokens that were taken and not refilled by the time at.
	owed int64
	at   Micros
	// carry is the part of the next token that has been earned, in units of 1/Period.
	carry int64
	// count and burst are the bucket's numbers. They may not be those of the next charge, since
	// limits change and alternatives share a counter.
	count, burst int64
	// excess is the debt beyond what one period refills. It is never paid: it lapses when the rest
	// of the debt has been. Until then it absorbs refunds, so that one cancels its record.
	excess int64
}

func (s *State) tokens() tokens {
	return tokens{owed: s.Used, at: s.At, carry: s.Carry, count: s.Details[0], burst: s.Details[1], excess: s.Details[2]}
}

func (s *State) setTokens(t *tokens) {
	if t.owed <= t.burst {
		t.excess = 0
	}
	if t.owed == 0 {
		*s = State{At: t.at}
		return
	}
	*s = State{Used: t.owed, At: t.at, Carry: t.carry, Details: [4]int64{t.count, t.burst, t.excess}}
}

// earn returns the whole tokens, and the part of one, that a rate of count earns in elapsed.
func (t *tokens) earn(count int64, period, elapsed Micros) (earned, carry int64) {
	return mulDiv(int64(elapsed), count, t.carry, int64(period))
}

// earnedAt returns the first moment by which the bucket has earned some tokens, or zero for none.
func (t *tokens) earnedAt(period Micros, earned int64) Micros {
	if earned <= 0 || t.count == 0 {
		return 0
	}
	// (earned x period - carry) / count, rounded up, with no term below zero.
	elapsed, _ := mulDiv(earned-1, int64(period), int64(period)-t.carry+t.count-1, t.count)
	return t.at + min(Micros(elapsed), horizon)
}

// isRaisedBy reports whether l is more generous than the bucket in one number, and less in neither.
func (t *tokens) isRaisedBy(l *Limit) bool {
	differs := l.Count != t.count || l.Burst != t.burst
	return differs && l.Count >= t.count && l.Burst >= t.burst
}

func (t *tokens) adopt(l *Limit) {
	t.count = l.Count
	t.burst = l.Burst
}

// advance refills at the rate that the bucket had. A raised limit applies from now on, even if
// the charge is refused, so that nobody waits at the old rate.
func (*bucket) advance(c *Counter, ch *Charge, now Micros) {
	l := &ch.Limit
	t := c.tokens()
	if steppedBack(t.at, l, now) {
		t.at = now
		c.Changed = true
	}
	if now > t.at {
		earned, carry := t.earn(t.count, l.Period, now-t.at)
		t.owed = max(t.owed-earned, 0)
		t.carry = carry
		t.at = now
	}
	if t.owed > 0 && t.isRaisedBy(l) && ch.Op.Traits().MayAdd() {
		t.adopt(l)
		c.Changed = true
	}
	c.setTokens(&t)
}

// add gives the bucket the numbers of ch, unless it owes more than their burst. So a caller who
// switches to a smaller alternative and back gains nothing.
func (*bucket) add(c *Counter, ch *Charge, _ Micros) {
	l := &ch.Limit
	t := c.tokens()
	if l.Count > 0 && t.owed <= l.Burst { // a count of zero would never refill
		t.adopt(l)
	}
	if t.count == 0 {
		return
	}
	payable := min(ch.Cost, max(t.burst+t.count-t.owed, 0))
	t.owed += payable
	t.excess = min(t.excess+ch.Cost-payable, MaxCost-t.owed)
	c.setTokens(&t)
}

func (*bucket) refund(c *Counter, _ *Limit, cost int64, _ Micros) {
	if cost == 0 || c.Used == 0 {
		return
	}
	t := c.tokens()
	cost = t.refundExcess(cost)
	t.owed = max(t.owed-cost, 0)
	c.setTokens(&t)
	c.Changed = true
}

// refundExcess takes what it can of cost off the excess, and returns the rest.
func (t *tokens) refundExcess(cost int64) int64 {
	absorbed := min(cost, t.excess)
	t.excess -= absorbed
	return cost - absorbed
}

// undo gives back the part of a take that has not been refilled yet. The mark is when all of it
// will have been.
func (*bucket) undo(c *Counter, ch *Charge, now Micros) {
	if now >= ch.Mark || c.Used == 0 {
		return
	}
	t := c.tokens()
	unpaid, carry := t.earn(t.count, ch.Limit.Period, ch.Mark-now)
	if ch.Limit.Algorithm.Queues() && unpaid < t.owed {
		return // later turns have been given out, and the next would share the last of them
	}
	cost := t.refundExcess(ch.Cost)
	if unpaid < cost {
		cost = unpaid
		t.carry = carry
	}
	t.owed = max(t.owed-cost, 0)
	c.setTokens(&t)
	c.Changed = true
}

func (b *bucket) backfill(c *Counter, ch *Charge, now Micros) {
	b.add(c, ch, now)
	c.Changed = true
}

func (*bucket) startFrom(c, other *Counter) { c.State = other.State }

func (*bucket) read(c *Counter, _ *Charge, r *Reading) { r.State = c.State }

func (b *bucket) expiry(c *Counter, l *Limit) Micros { return b.resetAt(&c.State, l) }

func (*bucket) usage(s *State, _ *Limit, _ Micros) int64 { return s.Used }

func (*bucket) fitsAt(s *State, ch *Charge) Micros {
	l := &ch.Limit
	t := s.tokens()
	hasRoomAt := t.earnedAt(l.Period, t.owed+ch.Need-l.Burst)
	if ch.MaxWait == 0 {
		return hasRoomAt
	}
	// What cannot drain while the caller waits has to drain before it asks.
	drained, carry := t.earn(l.Count, l.Period, ch.MaxWait)
	t.carry = carry
	return max(hasRoomAt, t.earnedAt(l.Period, t.owed-drained))
}

func (*bucket) resetAt(s *State, l *Limit) Micros {
	t := s.tokens()
	return t.earnedAt(l.Period, t.owed)
}

func (b *bucket) mark(s *State, l *Limit) Micros { return b.resetAt(s, l) }

// turnIsLate reports whether the next turn in a leaky bucket is further off than ch can wait.
func (s *State) turnIsLate(ch *Charge) bool {
	if ch.MaxWait == 0 {
		return false
	}
	t := s.tokens()
	drained, _ := t.earn(ch.Limit.Count, ch.Limit.Period, ch.MaxWait)
	return drained < t.owed
}
