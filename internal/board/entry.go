package board

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The name of an entry starts with its kind. Each kind has room of its own, and all other names
// count as one more kind. These are part of the stored format.
const (
	Bans      = "adjustment/ban/"
	Overrides = "adjustment/override/"
	Signals   = "signal/"
)

// format starts every stored field. A replica leaves alone the fields of other formats, so
// that two releases can share a table.
const format = "1"

// Entry is one row of the table.
type Entry struct {
	// Name is not empty, and does not start with "stamp/" or "log/".
	Name string
	// Value is any bytes. Writing an empty one removes the entry.
	Value string
	// Expires, unless zero, is when the entry is removed, by [Board.Now]. It is kept to
	// the millisecond.
	Expires time.Time
}

func kindOf(name string) string {
	for _, kind := range [...]string{Bans, Overrides, Signals} {
		if strings.HasPrefix(name, kind) {
			return kind
		}
	}
	return ""
}

// passed reports whether an end has come. The zero time never does.
func passed(end, now time.Time) bool { return !end.IsZero() && !now.Before(end) }

// later returns the later of two ends, of which the zero time is the latest.
func later(a, b time.Time) time.Time {
	switch {
	case a.IsZero() || b.IsZero():
		return time.Time{}
	case a.After(b):
		return a
	default:
		return b
	}
}

// encode returns the stored form of a value and its expiry, which is empty if the value is.
func encode(value string, expires time.Time) string {
	if value == "" {
		return ""
	}
	var millis int64
	if !expires.IsZero() {
		millis = expires.UnixMilli()
	}
	return fmt.Sprintf("%s %d %s", format, millis, value)
}

// decode is the reverse of encode.
func decode(field string) (value string, expires time.Time, readable bool) {
	if field == "" {
		return "", time.Time{}, true
	}
	rest, known := strings.CutPrefix(field, format+" ")
	number, value, _ := strings.Cut(rest, " ")
	millis, err := strconv.ParseInt(number, 10, 64)
	if !known || err != nil {
		return "", time.Time{}, false
	}
	if millis != 0 {
		expires = time.UnixMilli(millis)
	}
	return value, expires, true
}
