package algorithms

// Ban is a counter's history of refusals. The zero value has none.
type Ban struct {
	// Strikes counts the refusals towards the next ban. They are forgotten at StrikesEnd.
	Strikes    int64
	StrikesEnd Micros
	// End and Length describe the last ban.
	End, Length Micros
}

// inForce reports whether the counter is banned now. Removing `ban` from a limit lifts its bans.
func (b *Ban) inForce(l *Limit, now Micros) bool { return l.Ban > 0 && now < b.End }

// strike counts a refusal, and reports whether it starts a ban.
func (b *Ban) strike(l *Limit, now Micros) bool {
	if now >= b.StrikesEnd {
		b.Strikes = 0
		b.StrikesEnd = now + l.Period
	}
	b.Strikes++
	if b.Strikes < l.BanAfter {
		return false
	}
	length := l.Ban
	if now < b.End+l.BanMax { // a repeat offender
		length = max(length, min(2*b.Length, l.BanMax))
	}
	*b = Ban{End: now + length, Length: length}
	return true
}

// pardon takes back a strike that was counted at some moment, and reports whether there was one.
// A ban that has begun since then needed that strike, so it is lifted.
func (b *Ban) pardon(l *Limit, struck, now Micros) bool {
	switch {
	case b.End-b.Length >= struck:
		*b = Ban{Strikes: max(l.BanAfter-1, 0), StrikesEnd: now + l.Period}
	case b.Strikes > 0:
		b.Strikes--
	default:
		return false
	}
	return true
}

// rewind starts the strikes and the ban again from now if the clock has stepped back since they
// began, and reports whether it did.
func (b *Ban) rewind(l *Limit, now Micros) bool {
	before := *b
	if steppedBack(b.StrikesEnd-l.Period, l, now) {
		b.StrikesEnd = now + l.Period
	}
	if steppedBack(b.End-b.Length, l, now) {
		b.End = now + b.Length
	}
	return *b != before
}

// expiry returns the moment from which the history no longer matters.
func (b *Ban) expiry(l *Limit) Micros { return max(b.StrikesEnd, b.End+l.BanMax) }
