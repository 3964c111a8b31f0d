package board

import (
	"hash/crc32"
	"strconv"
	"strings"
	"time"
)

// stampPrefix, followed by the name of an entry, names the field that has the entry's stamp.
const stampPrefix = "stamp/"

// record is what is known about one name. It is stored as two fields, the entry and its stamp,
// which are always written together.
//
// A record whose entry has been removed or has expired is a tombstone. It stops an older
// version of the entry from coming back.
type record struct {
	// Entry has no Value if it has been removed, or cannot be read.
	Entry
	// stamp orders the versions of an entry. It is the store's time of the write in microseconds,
	// or more if the version before had that much. It is zero if the store has none.
	stamp int64
	// keepUntil is when every version so far has expired, or zero for never.
	keepUntil time.Time
	// unstamped is set if the entry was written or removed after its stamp was. The first
	// release does that, as does anyone who edits the table by hand.
	unstamped bool
	// foreign is set if either field is in a later format. Such a record is never written.
	foreign bool
	// inForce is set while the table lists the entry.
	inForce bool
}

// readRecord decodes the two fields of a name. Either may be missing.
func readRecord(name string, fields map[string]string) *record {
	field, stampField := fields[name], fields[stampPrefix+name]
	value, expires, entryReadable := decode(field)
	stampValue, keepUntil, stampReadable := decode(stampField)
	r := &record{Entry: Entry{Name: name, Value: value, Expires: expires}}

	switch {
	case !entryReadable || !stampReadable:
		r.foreign = true
	case stampField == "":
		r.keepUntil = expires
		r.unstamped = value != ""
	default:
		stamp, sum, _ := strings.Cut(stampValue, " ")
		r.stamp, _ = strconv.ParseInt(stamp, 10, 64) // a damaged one counts as zero
		r.unstamped = sum != checksum(field)
		r.keepUntil = keepUntil
		if value != "" {
			r.keepUntil = later(keepUntil, expires)
		}
	}
	return r
}

// addFields puts the stored form of r in fields. That of a blank record removes both.
func (r *record) addFields(fields map[string]string) {
	field := encode(r.Value, r.Expires)
	stamp := ""
	if !r.blank() {
		stamp = strconv.FormatInt(r.stamp, 10) + " " + checksum(field)
	}
	fields[r.Name] = field
	fields[stampPrefix+r.Name] = encode(stamp, r.keepUntil)
}

func checksum(field string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(field))), 16)
}

// blank reports whether nothing is known about the name.
func (r *record) blank() bool { return r.stamp == 0 && r.Value == "" && !r.foreign }

// valueAt returns the value in force at a time, or "".
func (r *record) valueAt(now time.Time) string {
	if passed(r.Expires, now) {
		return ""
	}
	return r.Value
}

// outranks reports whether r is to be kept in place of the store's record. Once every version that
// r knows of has expired, the store may have dropped the stamp, and whatever it has is newer.
func (r *record) outranks(stored *record, now time.Time) bool {
	return r.stamp > stored.stamp && !stored.foreign && !passed(r.keepUntil, now)
}

// takesRoom reports whether r counts toward [MaxEntries].
func (r *record) takesRoom() bool { return r.inForce || r.foreign }

// replacedBy returns the version that follows r when e is written.
func (r *record) replacedBy(e Entry, now time.Time) *record {
	next := &record{Entry: e, stamp: max(now.UnixMicro(), r.stamp+1)}
	if !e.Expires.IsZero() {
		next.Expires = time.UnixMilli(e.Expires.UnixMilli()) // as other replicas will read it
	}
	switch {
	case e.Value == "":
		next.keepUntil = r.keepUntil
	case r.blank():
		next.keepUntil = next.Expires
	default:
		next.keepUntil = later(r.keepUntil, next.Expires)
	}
	return next
}

// stamped returns r as it is to be stored. An unstamped entry ranks just after the version that
// it replaced. It does not get the present time, because it may come from an old snapshot.
func (r *record) stamped() *record {
	if !r.unstamped {
		return r
	}
	return &record{Entry: r.Entry, stamp: r.stamp + 1, keepUntil: r.keepUntil}
}
