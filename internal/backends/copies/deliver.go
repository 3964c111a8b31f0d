package copies

import (
	"context"
	"sync"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/keys"
)

const (
	// batchSize is about how many charges are delivered in one round trip.
	batchSize = 2048
	// gatherFor is the pause between deliveries, and retryAfter the pause after one has failed.
	gatherFor  = 10 * time.Millisecond
	retryAfter = 200 * time.Millisecond
	// resendFor is how long a delivery whose reply was lost is sent again. After that its receipt
	// may be gone.
	resendFor = backends.ReceiptTTL - time.Minute
)

// outbox is the counters that have something unsent.
type outbox struct {
	// queue has those that wait for a delivery, oldest first.
	queue []*estimate
	// inDoubt has the deliveries that may have been applied, by shard. Until one is known to be, it
	// is sent again as it is, and no other goes to its shard.
	inDoubt    map[keys.Tag]*delivery
	lastNumber int64

	wake chan struct{}
	// delivering is locked by Deliver. The store's lock guards the fields above.
	delivering sync.Mutex
}

func newOutbox() outbox {
	return outbox{inDoubt: map[keys.Tag]*delivery{}, wake: make(chan struct{}, 1)}
}

func (o *outbox) enqueue(e *estimate) {
	if !e.isQueued && !e.unsent.isEmpty() {
		e.isQueued = true
		o.queue = append(o.queue, e)
		o.wakeUp()
	}
}

func (o *outbox) wakeUp() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// delivery has what is being sent of some counters in one shard.
type delivery struct {
	backends.Delivery
	counters  []sentCounter
	firstSent algorithms.Micros
}

// sentCounter is a counter whose charges are those of its delivery from start up to end.
type sentCounter struct {
	estimate   *estimate
	start, end int
}

// addUnsent notes something that Redis has to be told about the counter of ch.
func (s *Store) addUnsent(ch *backends.Charge, it item, now algorithms.Micros) {
	e := s.estimateOf(ch, now)
	e.unsent.lapse(&e.limit, e.part, s.redisTime(now))
	if !e.unsent.add(it, &e.limit) {
		s.lost.Add(1)
	}
	s.outbox.enqueue(e)
}

func (s *Store) keepDelivering(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.outbox.wake:
		}
		pause := gatherFor
		if err := s.Deliver(); err != nil {
			pause = retryAfter
			s.outbox.wakeUp()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Deliver sends Redis what is unsent, batch by batch. It stops after a batch in which anything has
// failed, and the next call starts with the counters that have waited longest.
func (s *Store) Deliver() error {
	s.outbox.delivering.Lock()
	defer s.outbox.delivering.Unlock()
	for {
		sent := s.clock()
		batch, isLast := s.nextBatch(sent)
		deliveries := make([]backends.Delivery, len(batch))
		for i, d := range batch {
			deliveries[i] = d.Delivery
		}
		s.remote.Deliver(deliveries)
		err := s.finishBatch(batch, trip{sent: sent, received: s.clock()})
		if err != nil || isLast {
			return err
		}
	}
}

// nextBatch returns some of the deliveries that are in doubt, and new ones for the head of the queue.
func (s *Store) nextBatch(now algorithms.Micros) (batch []*delivery, isLast bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch = s.deliveriesInDoubt(now)
	anyDoubtLeft := len(batch) < len(s.outbox.inDoubt)

	fresh := map[keys.Tag]*delivery{}
	charges := 0
	for left := min(len(s.outbox.queue), batchSize); left > 0 && charges < batchSize; left-- {
		e := s.outbox.dequeue()
		shard := s.remote.Shard(e.key)
		if s.outbox.inDoubt[shard] != nil {
			s.outbox.enqueue(e)
			continue
		}
		e.unsent.lapse(&e.limit, e.part, s.redisTime(now))
		if e.unsent.isEmpty() {
			continue
		}
		if fresh[shard] == nil {
			fresh[shard] = s.newDelivery(shard, now)
			batch = append(batch, fresh[shard])
		}
		charges += fresh[shard].add(e)
	}
	return batch, len(s.outbox.queue) == 0 && !anyDoubtLeft
}

func (o *outbox) dequeue() *estimate {
	e := o.queue[0]
	o.queue[0] = nil
	o.queue = o.queue[1:]
	e.isQueued = false
	return e
}

// deliveriesInDoubt returns a random batch of them, and gives up on those that are too old.
func (s *Store) deliveriesInDoubt(now algorithms.Micros) (batch []*delivery) {
	charges := 0
	for shard, d := range s.outbox.inDoubt {
		if charges >= batchSize {
			break
		}
		if now-d.firstSent < algorithms.Length(resendFor) {
			batch = append(batch, d)
			charges += len(d.Charges)
			continue
		}
		delete(s.outbox.inDoubt, shard)
		for _, counter := range d.counters {
			s.lost.Add(int64(counter.estimate.sending.charges()))
			counter.estimate.sending = unsent{}
		}
	}
	return batch
}

func (s *Store) newDelivery(shard keys.Tag, now algorithms.Micros) *delivery {
	receipt := s.id
	copy(receipt[:], shard[:])
	s.outbox.lastNumber++
	return &delivery{Delivery: backends.Delivery{Receipt: receipt, Number: s.outbox.lastNumber}, firstSent: now}
}

// add takes over what is unsent of a counter, and returns how many charges that makes.
func (d *delivery) add(e *estimate) int {
	e.sending = e.unsent
	e.unsent = unsent{}
	start := len(d.Charges)
	for _, ch := range e.sending.appendCharges(nil, &e.limit) {
		d.Charges = append(d.Charges, backends.Charge{Key: e.key, StartFrom: e.startFrom, Charge: ch})
	}
	d.counters = append(d.counters, sentCounter{estimate: e, start: start, end: len(d.Charges)})
	return len(d.Charges) - start
}

// finishBatch takes in the outcomes of a batch, and returns an error if any has one.
func (s *Store) finishBatch(batch []*delivery, t trip) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.copies.Trim(t.received)

	var failure error
	for _, d := range batch {
		shard := d.Receipt.Tag()
		if d.isInDoubt(s.outbox.inDoubt[shard] == d) {
			s.outbox.inDoubt[shard] = d
			failure = d.Charges[0].Err
			continue
		}
		delete(s.outbox.inDoubt, shard)
		for _, counter := range d.counters {
			if err := s.finishCounter(counter.estimate, d.Charges[counter.start:counter.end], t); err != nil {
				failure = err
			}
		}
	}
	return failure
}

// isInDoubt reports whether d may have been applied, by this attempt or by an earlier one.
func (d *delivery) isInDoubt(wasInDoubt bool) bool {
	for i := range d.Charges {
		if d.Charges[i].Err == nil {
			return false
		}
	}
	return wasInDoubt || d.Charges[0].MayHaveRun
}

// finishCounter takes in the outcome of one counter's charges, which have all been applied or have
// all surely not.
func (s *Store) finishCounter(e *estimate, charges backends.Request, t trip) error {
	sent := e.sending
	e.sending = unsent{}

	err := charges[0].Err
	switch {
	case err == nil:
		e.noteDelivery(t.received)
		for i := range charges {
			s.learn(&charges[i], t)
		}
	case s.estimates[e.key] != e: // it has been evicted meanwhile
		s.lost.Add(int64(sent.charges()))
	default:
		s.lost.Add(int64(sent.addAll(e.unsent, &e.limit)))
		e.unsent = sent
		s.outbox.enqueue(e)
		s.noteFailure(e, err, t.received)
	}
	return err
}
