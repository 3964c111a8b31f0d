// Package keys names counters. Its output is part of the stored format.
package keys

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
)

// TagSize is the number of bytes at the start of a Key that are its tag.
const TagSize = 3

// Key identifies a counter, in constant size and with no user text. It is a tag, followed by
// 104 bits of a SHA-256 digest. Counters with one tag live in one Redis Cluster slot.
type Key [16]byte

// IsZero reports whether k names no counter.
func (k Key) IsZero() bool { return k == Key{} }

// Tag is the part of a key that chooses its slot.
type Tag [TagSize]byte

// Tag returns the tag of k.
func (k Key) Tag() Tag { return Tag(k[:]) }

// Builder makes a key from a sequence of parts. Different sequences give different keys,
// whatever bytes the parts contain. The zero value is ready, and a Builder that is used again
// does not allocate.
type Builder struct {
	parts  []byte
	tagEnd int
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Text adds a part.
func (b *Builder) Text(s string) {
	b.Number(int64(len(s)))
	b.parts = append(b.parts, s...)
}

// Bytes adds a part, as Text does.
func (b *Builder) Bytes(s []byte) {
	b.Number(int64(len(s)))
	b.parts = append(b.parts, s...)
}

// Number adds a part.
func (b *Builder) Number(n int64) { b.parts = binary.AppendUvarint(b.parts, uint64(n)) }

// EndTag makes the parts so far the ones that choose the tag.
func (b *Builder) EndTag() { b.tagEnd = len(b.parts) }

// Key returns the key of all the parts, and empties the Builder. The tag only spreads load, so
// a checksum serves.
func (b *Builder) Key() Key {
	var key Key
	binary.LittleEndian.PutUint32(key[:], crc32.Checksum(b.parts[:b.tagEnd], castagnoli))
	digest := sha256.Sum256(b.parts)
	copy(key[TagSize:], digest[:])
	b.parts = b.parts[:0]
	b.tagEnd = 0
	return key
}
