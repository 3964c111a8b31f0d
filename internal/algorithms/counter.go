package algorithms

// State is what a counter has used. It has no pointers, and its zero value is unused. Each
// algorithm says what the numbers mean to it.
type State struct {
	Used  int64
	At    Micros
	Carry int64
	// Details is the further numbers of a sliding window or a bucket. They share this space so
	// that a million counters stay small.
	Details [4]int64
}

// Counter is everything stored under one key. Its zero value is unused.
type Counter struct {
	State
	Ban Ban
	Log Log
	// Changed is set when the counter has to be stored again.
	Changed bool
}

// everything is a refund that no usage exceeds.
const everything = 2 * MaxCost

// Check is the first step of a charge. It brings the counter up to now and returns the verdict.
// An op that is not judged is carried out here.
func (c *Counter) Check(ch *Charge, now Micros) Verdict {
	arithmetic := ch.Limit.Algorithm.arithmetic()
	arithmetic.advance(c, ch, now)
	if ch.Limit.Ban > 0 && c.Ban.rewind(&ch.Limit, now) {
		c.Changed = true
	}

	switch ch.Op {
	case Take, Track, Record, Peek:
		return c.judge(ch, now)
	case Refund:
		arithmetic.refund(c, &ch.Limit, ch.Cost, now)
	case Undo:
		arithmetic.undo(c, ch, now)
	case Inspect:
		if c.Ban.inForce(&ch.Limit, now) {
			return Banned
		}
	case Reset:
		arithmetic.refund(c, &ch.Limit, everything, now)
		c.unban()
	case Unban:
		c.unban()
	case Backfill:
		if ch.Cost > 0 {
			arithmetic.backfill(c, ch, now)
		}
	case Pardon:
		if c.Ban.pardon(&ch.Limit, ch.Mark, now) {
			c.Changed = true
		}
	}
	return Fits
}

// Commit is the last step of a charge. It adds the cost if the op keeps it, and reads the
// counter. Only a deferred op needs to know whether its request was admitted.
func (c *Counter) Commit(ch *Charge, verdict Verdict, admitted bool, now Micros, r *Reading) {
	arithmetic := ch.Limit.Algorithm.arithmetic()
	kept := ch.Op.Traits().KeepsCost(verdict, admitted)
	if kept && ch.Cost > 0 {
		arithmetic.add(c, ch, now)
		c.Changed = true
	}
	*r = Reading{Verdict: verdict, Kept: kept, Now: now}
	if c.Ban.inForce(&ch.Limit, now) {
		r.BanEnd = c.Ban.End
	}
	arithmetic.read(c, ch, r)
}

// StartFrom gives c, a counter that was not in the store, the usage of other. It comes before
// Check. A charge that only reads does not store the result.
func (c *Counter) StartFrom(other Counter, ch *Charge, now Micros) {
	arithmetic := ch.Limit.Algorithm.arithmetic()
	arithmetic.advance(&other, ch, now)
	if arithmetic.usage(&other.State, &ch.Limit, now) > 0 {
		arithmetic.startFrom(c, &other)
		c.Changed = !ch.Op.Traits().ReadOnly
	}
}

// Expiry returns the moment from which the counter need not be stored.
//
// A counter that starts from another lingers for a period after its usage has lapsed. Otherwise
// it would start from the other again and again, and never show what its own numbers do.
func (c *Counter) Expiry(l *Limit, lingers bool) Micros {
	algorithm := &algorithms[l.Algorithm]
	expiry := algorithm.expiry(c, l)
	if lingers && expiry > 0 && !algorithm.restarts {
		expiry += l.Period
	}
	return max(expiry, c.Ban.expiry(l))
}

// steppedBack reports whether the clock has gone back by more than a period since a moment that a
// counter remembers. The counter then moves its usage to the present, where it lapses as usual. A
// shorter step is waited out: time stands still for the counter until the clock has caught up.
func steppedBack(moment Micros, l *Limit, now Micros) bool { return moment > now+l.Period }

func (c *Counter) judge(ch *Charge, now Micros) Verdict {
	l := &ch.Limit
	if c.Ban.inForce(l, now) {
		return Banned
	}
	usage := l.Algorithm.arithmetic().usage(&c.State, l, now)
	if usage+ch.Need <= l.Capacity() && !c.turnIsLate(ch) {
		return Fits
	}
	if !ch.EarnsStrike() {
		return Over
	}
	c.Changed = true
	if c.Ban.strike(l, now) {
		return Banned
	}
	return Over
}

// subtract takes cost off Used, never below zero.
func (c *Counter) subtract(cost int64) {
	cost = min(cost, c.Used)
	if cost > 0 {
		c.Used -= cost
		c.Changed = true
	}
}

func (c *Counter) unban() {
	c.Ban = Ban{}
	c.Changed = true
}
