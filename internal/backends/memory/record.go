package memory

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends/table"
	"github.com/rlsd/rlsd/internal/keys"
)

// A record is a key, the length of its body, and the body: expiry, worth and counter. An empty
// body removes the key. This is a stored format, which docs/architecture.md describes.
const (
	keySize    = len(keys.Key{})
	lengthSize = 4
	expirySize = 8
	worthSize  = 2
)

var errMalformed = errors.New("a record is malformed")

func appendRemoval(b []byte, key keys.Key) []byte {
	b = append(b, key[:]...)
	return binary.BigEndian.AppendUint32(b, 0)
}

func (c *counters) appendRecord(b []byte, e *entry) []byte {
	var counter algorithms.Counter
	c.read(e, &counter)

	b = appendRemoval(b, e.Key())
	body := len(b)
	b = binary.BigEndian.AppendUint64(b, uint64(e.Expiry))
	b = binary.BigEndian.AppendUint16(b, uint16(e.Worth()))
	b = counter.Encode(b)
	binary.BigEndian.PutUint32(b[body-lengthSize:], uint32(len(b)-body))
	return b
}

// Restore takes back the chunks of earlier saves, oldest first, and keeps no reference to them.
// A key's last record counts.
func (s *Store) Restore(chunks iter.Seq[[]byte]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := algorithms.At(s.now())
	// Only at the end, since a removal may come after the record that it made room for.
	defer s.counters.Trim(now)
	for chunk := range chunks {
		if err := s.counters.restoreChunk(chunk, now); err != nil {
			return err
		}
	}
	return nil
}

func (c *counters) restoreChunk(chunk []byte, now algorithms.Micros) error {
	for len(chunk) > 0 {
		if len(chunk) < keySize+lengthSize {
			return errMalformed
		}
		key := keys.Key(chunk)
		length := int(binary.BigEndian.Uint32(chunk[keySize:]))
		chunk = chunk[keySize+lengthSize:]
		if len(chunk) < length {
			return errMalformed
		}
		if err := c.restore(key, chunk[:length], now); err != nil {
			return err
		}
		chunk = chunk[length:]
	}
	return nil
}

func (c *counters) restore(key keys.Key, body []byte, now algorithms.Micros) error {
	if len(body) == 0 {
		c.remove(key)
		return nil
	}
	if len(body) < expirySize+worthSize {
		return errMalformed
	}
	expiry := algorithms.Micros(binary.BigEndian.Uint64(body))
	if expiry <= now {
		c.remove(key)
		return nil
	}
	worth := table.Worth(binary.BigEndian.Uint16(body[expirySize:]))
	var counter algorithms.Counter
	if err := counter.Decode(body[expirySize+worthSize:]); err != nil {
		return err
	}

	e, _ := c.FindOrAdd(key)
	e.Expiry = expiry
	e.Value.lasting = true
	c.SetWorth(e, worth)
	c.write(e, &counter)
	return nil
}
