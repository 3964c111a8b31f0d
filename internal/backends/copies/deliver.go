package copies

import (
	"context"
	"math"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/keys"
)

const (
	// batchSize is about how many charges are delivered in one round trip.
	batchSize = 2048
	// logSize is how many more a sliding log counts as, since Redis may have to rewrite its last entries.
	logSize = 16
	// gatherFor is the least pause between deliveries, and retryAfter the pause after one has failed.
	gatherFor  = 10 * time.Millisecond
	retryAfter = 200 * time.Millisecond
	// resendFor is how long a delivery whose reply was lost is sent again. After that its receipt
	// may be gone.
	resendFor = backends.ReceiptTTL - time.Minute
)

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

func (s *Store) keepDelivering(ctx context.Context) {
	for {
		err := s.DeliverDue()
		pause := gatherFor
		if err != nil {
			pause = retryAfter
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if err != nil {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-s.outbox.wake:
		case <-s.outbox.alarm.C:
		}
	}
}

// DeliverDue sends Redis what should go now, batch by batch. It stops after a batch in which
// anything has failed, and the next call starts with the counters that have waited longest.
func (s *Store) DeliverDue() error {
	for {
		s.hasten(s.clock())
		isLast, err := s.deliverBatch()
		if err != nil || isLast {
			return err
		}
	}
}

// Deliver tries to send Redis all that is unsent, due or not, whatever fails meanwhile.
func (s *Store) Deliver() error {
	endOfPass := s.hasten(math.MaxInt64)
	err := s.DeliverDue()
	for err != nil && s.isStillFirstPass(endOfPass) {
		err = s.DeliverDue()
	}
	return err
}

// hasten makes urgent the counters that are due by some moment. It returns how many counters will
// have been taken from the queue in all, once those now in it have been.
func (s *Store) hasten(dueBy algorithms.Micros) (endOfPass int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox.hasten(dueBy, s.clock())
	return s.outbox.dequeued + len(s.outbox.urgent)
}

func (s *Store) isStillFirstPass(endOfPass int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outbox.dequeued < endOfPass && len(s.outbox.urgent) > 0
}

func (s *Store) deliverBatch() (isLast bool, err error) {
	s.outbox.delivering.Lock()
	defer s.outbox.delivering.Unlock()
	sent := s.clock()
	batch, isLast := s.nextBatch(sent)
	deliveries := make([]backends.Delivery, len(batch))
	for i, d := range batch {
		deliveries[i] = d.Delivery
	}
	s.remote.Deliver(deliveries)
	return isLast, s.finishBatch(batch, trip{sent: sent, received: s.clock()})
}

// nextBatch returns some of the deliveries that are in doubt, and new ones for the head of the queue.
func (s *Store) nextBatch(now algorithms.Micros) (batch []*delivery, isLast bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch = s.deliveriesInDoubt(now)
	anyDoubtLeft := len(batch) < len(s.outbox.inDoubt)

	fresh := map[keys.Tag]*delivery{}
	size := 0
	for left := min(len(s.outbox.urgent), batchSize); left > 0 && size < batchSize; left-- {
		e := s.outbox.dequeue()
		e.lapse(&e.unsent, s.redisTime(e.key, now))
		if e.unsent.isEmpty() {
			s.dropIfSpent(e, s.copies.Find(e.key), now)
			continue
		}
		shard := s.remote.Shard(e.key)
		if s.outbox.inDoubt[shard] != nil {
			s.outbox.enqueue(e)
			continue
		}
		if fresh[shard] == nil {
			fresh[shard] = s.newDelivery(shard, now)
			batch = append(batch, fresh[shard])
		}
		e.sending = e.unsent
		e.unsent = unsent{}
		size += fresh[shard].add(e)
	}
	return batch, len(s.outbox.urgent) == 0 && !anyDoubtLeft
}

// deliveriesInDoubt returns a random batch of them, without what has lapsed meanwhile. It gives up
// on those that are too old.
func (s *Store) deliveriesInDoubt(now algorithms.Micros) (batch []*delivery) {
	size := 0
	for shard, d := range s.outbox.inDoubt {
		if size >= batchSize {
			break
		}
		counters := d.counters
		d.counters = nil
		d.Charges = nil
		for _, counter := range counters {
			e := counter.estimate
			e.lapse(&e.sending, s.redisTime(e.key, now))
			if now-d.firstSent >= algorithms.Length(resendFor) {
				s.lost.Add(int64(e.sending.charges()))
				e.sending = unsent{}
			}
			if e.sending.isEmpty() {
				s.dropIfSpent(e, s.copies.Find(e.key), now)
			} else {
				size += d.add(e)
			}
		}
		if len(d.counters) == 0 {
			delete(s.outbox.inDoubt, shard)
		} else {
			batch = append(batch, d)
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

// add puts in what is being sent of a counter, and returns how much of a batch that takes up.
func (d *delivery) add(e *estimate) (size int) {
	start := len(d.Charges)
	for _, ch := range e.sending.appendCharges(nil, &e.limit) {
		d.Charges = append(d.Charges, backends.Charge{Key: e.key, StartFrom: e.startFrom, Charge: ch})
	}
	d.counters = append(d.counters, sentCounter{estimate: e, start: start, end: len(d.Charges)})
	size = len(d.Charges) - start
	if e.limit.Algorithm.KeepsLog() {
		size += logSize
	}
	return size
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
	case e.isForgotten: // it has been evicted meanwhile
		s.lost.Add(int64(sent.charges()))
	default:
		s.lost.Add(int64(sent.addAll(e.unsent, &e.limit)))
		e.unsent = sent
		s.outbox.sendSoon(e)
		entry := s.copyOf(e.key)
		s.keep(entry, &e.limit, t.received)
		s.noteFailure(&entry.Value, err, t.received)
	}
	return err
}
