package redis

import (
	"fmt"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
	"github.com/rlsd/rlsd/internal/keys"
)

// recentCharges is how far back the codec looks for a charge that it has already written.
const recentCharges = 12

// codec is the store's [routing.Codec]. It builds the arguments that lua/prelude.lua and
// lua/increment.lua describe, and in the steady state it does not allocate.
type codec struct {
	store *Store

	// These have the script calls of a whole flush, one after another.
	args       []any
	blobs      []blob
	bytes      []byte
	keyIndexes []int
	// argOfKey gives a key's latest place in args.
	argOfKey map[keys.Key]int

	// These are for one script call at a time.
	firstKey     int // in args
	distinct     []*algorithms.Charge
	argv1, argv2 []byte
	increments   []increment
	used         []int64
}

// blob is an argument. A pointer to one goes into an interface without an allocation.
type blob []byte

// MarshalBinary is how go-redis reads an argument.
func (b *blob) MarshalBinary() ([]byte, error) { return *b, nil }

func newCodec(s *Store) *codec { return &codec{store: s, argOfKey: map[keys.Key]int{}} }

// Reset implements [routing.Codec].
func (c *codec) Reset() {
	c.args = c.args[:0]
	c.blobs = c.blobs[:0]
	c.bytes = c.bytes[:0]
	c.keyIndexes = c.keyIndexes[:0]
	clear(c.argOfKey)
}

// Encode implements [routing.Codec].
func (c *codec) Encode(jobs []routing.Job) (*routing.Script, []any) {
	start := len(c.args)
	c.args = append(c.args, nil, nil, nil) // the command, the script and the number of keys
	keyCount := c.addKeys(jobs)
	c.args[start+2] = keyCount

	c.argv1 = c.argv1[:0]
	c.argv2 = c.argv2[:0]
	needs := increments
	if groupOf(jobs[0]).isIncrement() {
		c.encodeIncrements(jobs)
	} else {
		needs = c.encodeSteps(jobs)
	}
	c.addArg(append(c.bytes, c.argv1...))
	c.addArg(append(c.bytes, c.argv2...))
	if c.store.options.Now != nil {
		c.args = append(c.args, int64(c.store.now()))
	}
	return scripts[needs](), c.args[start:]
}

// addKeys adds an argument for each distinct key, with receipts last, and sets the keyIndexes of the groups.
func (c *codec) addKeys(jobs []routing.Job) (count int) {
	c.firstKey = len(c.args)
	for _, job := range jobs {
		g := groupOf(job)
		start := len(c.keyIndexes)
		for i := range g.charges {
			ch := &g.charges[i]
			c.keyIndexes = append(c.keyIndexes, c.indexOfKey(ch.Key))
			if !ch.StartFrom.IsZero() {
				c.indexOfKey(ch.StartFrom)
			}
		}
		g.keyIndexes = c.keyIndexes[start:]
	}
	for _, job := range jobs {
		if d := groupOf(job).delivery; d != nil {
			c.indexOfKey(d.Receipt)
		}
	}
	return len(c.args) - c.firstKey
}

// indexOfKey returns the place of key among those of this script call, and adds it if it is new.
func (c *codec) indexOfKey(key keys.Key) int {
	arg := c.argOfKey[key]
	if arg < c.firstKey { // it is new, or belongs to an earlier script call
		arg = len(c.args)
		c.argOfKey[key] = arg
		c.addArg(appendKey(c.bytes, c.store.options.Prefix, key))
	}
	return arg - c.firstKey
}

// addArg takes c.bytes with something appended, and makes an argument of that.
func (c *codec) addArg(extended []byte) {
	c.blobs = append(c.blobs, extended[len(c.bytes):])
	c.args = append(c.args, &c.blobs[len(c.blobs)-1])
	c.bytes = extended
}

// encodeSteps writes the arguments of lua/apply.lua, and returns the variant that they need.
func (c *codec) encodeSteps(jobs []routing.Job) (needs variant) {
	c.distinct = c.distinct[:0]
	for _, job := range jobs {
		g := groupOf(job)
		if g.metFull || c.store.full.isLikely() {
			needs |= full
		}
		if g.delivery != nil {
			c.addReceipt(g.delivery)
			needs |= deliveries
		}
		for i := range g.charges {
			ch := &g.charges[i].Charge
			needs |= variantFor(ch.Limit.Algorithm)
			chargeIndex := c.addCharge(ch)
			endsRequest := i == len(g.charges)-1
			startFromIndex := noKey
			if startFrom := g.charges[i].StartFrom; !startFrom.IsZero() {
				startFromIndex = c.indexOfKey(startFrom)
				needs |= starts
			}
			c.argv2 = appendStep(c.argv2, g.keyIndexes[i], startFromIndex, chargeIndex, endsRequest)
		}
	}
	return needs
}

// addCharge returns the index of ch. It writes ch unless an equal charge was written lately, as
// is usual.
func (c *codec) addCharge(ch *algorithms.Charge) int {
	oldest := max(len(c.distinct)-recentCharges, 0)
	for i := len(c.distinct) - 1; i >= oldest; i-- {
		if *c.distinct[i] == *ch {
			return i
		}
	}
	c.argv1 = appendCharge(c.argv1, ch, c.store.now)
	c.distinct = append(c.distinct, ch)
	return len(c.distinct) - 1
}

// Decode implements [routing.Codec]. It sets the outcome of every charge.
func (c *codec) Decode(jobs []routing.Job, reply string) error {
	if groupOf(jobs[0]).isIncrement() {
		return c.decodeIncrements(jobs, reply)
	}
	want := numberSize
	for _, job := range jobs {
		want += groupOf(job).Size * readingSize
	}
	if len(reply) != want {
		return fmt.Errorf("the script replied with %d bytes, want %d", len(reply), want)
	}

	now := algorithms.Micros(numberAt(reply, 0))
	readings := reply[numberSize:]
	for _, job := range jobs {
		g := groupOf(job)
		for i := range g.charges {
			g.charges[i].Outcome = parseOutcome(readings, now)
			readings = readings[readingSize:]
		}
	}
	return nil
}
