package algorithms

import (
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("a counter is malformed")

// numbers returns the fields of c in the order in which they are stored.
func (c *Counter) numbers() [11]*int64 {
	return [...]*int64{
		&c.Used, (*int64)(&c.At), &c.Carry, &c.Details[0], &c.Details[1], &c.Details[2], &c.Details[3],
		&c.Ban.Strikes, (*int64)(&c.Ban.StrikesEnd), (*int64)(&c.Ban.End), (*int64)(&c.Ban.Length),
	}
}

// Encode appends c to b, as the state file stores it. docs/architecture.md describes the format.
func (c *Counter) Encode(b []byte) []byte {
	for _, number := range c.numbers() {
		b = binary.AppendVarint(b, *number)
	}
	b = binary.AppendVarint(b, int64(c.Log.Len()))
	var previous Micros
	for i, e := range c.Log.entries {
		b = binary.AppendVarint(b, int64(e.at-previous))
		b = binary.AppendVarint(b, c.Log.costOf(i))
		previous = e.at
	}
	return b
}

// Decode sets c, which is unused, from what Encode wrote. It ignores anything that follows.
func (c *Counter) Decode(b []byte) error {
	r := varints{rest: b}
	for _, number := range c.numbers() {
		*number = r.next()
	}
	entries := r.next()
	if entries < 0 || entries > int64(len(r.rest)) {
		return errMalformed
	}
	c.Log.entries = make([]entry, entries)
	var e entry
	for i := range c.Log.entries {
		e.at += Micros(r.next())
		e.sum += r.next()
		c.Log.entries[i] = e
	}
	return r.err
}

// varints reads a sequence of numbers, and remembers whether one was malformed.
type varints struct {
	rest []byte
	err  error
}

func (r *varints) next() int64 {
	number, size := binary.Varint(r.rest)
	if size <= 0 {
		r.err = errMalformed
		return 0
	}
	r.rest = r.rest[size:]
	return number
}
