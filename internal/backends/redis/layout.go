package redis

import (
	"encoding/binary"
	"math"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

// This file has the byte layouts that the Lua reads and writes. A number is a little-endian
// double, and a flag is a byte that is 0 or 1.

const (
	numberSize  = 8
	readingSize = 2 + 8*numberSize
)

// noKey is the index of no key.
const noKey = -1

const (
	// receiptAlgorithm marks the charge that stands for a receipt in lua/delivery.lua.
	receiptAlgorithm = 255
	// These are how lua/full.lua and lua/delivery.lua say that they have skipped a charge.
	noRoomVerdict     = 255
	unreadableVerdict = 254
)

// appendReceipt appends the CHARGE that stands for the receipt of a delivery.
func appendReceipt(b []byte, number int64) []byte {
	b = append(b, receiptAlgorithm, byte(algorithms.Inspect), 0, 0, 0, 0)
	return appendNumbers(b, 0, int64(algorithms.Length(backends.ReceiptTTL)), 0, number, 0, 0, 0)
}

// appendCharge appends a CHARGE of lua/apply.lua, and its BAN and CALENDAR if it has them.
func appendCharge(b []byte, ch *algorithms.Charge, now func() algorithms.Micros) []byte {
	l := &ch.Limit
	hasBan := l.Ban > 0
	hasCalendar := l.Calendar != nil

	b = append(b, byte(l.Algorithm), byte(ch.Op))
	b = append(b, flag(ch.Advisory), flag(ch.Quota), flag(hasBan), flag(hasCalendar))
	b = appendNumbers(b, l.Count, int64(l.Period), l.Capacity())
	b = appendNumbers(b, ch.Cost, ch.Need, int64(ch.MaxWait), int64(ch.Mark))
	if hasBan {
		b = appendNumbers(b, int64(l.Ban), l.BanAfter, int64(l.BanMax))
	}
	if hasCalendar {
		at := now()
		b = appendNumbers(b, l.Calendar.Edge(at, 0), l.Calendar.Edge(at, 1), l.Calendar.Edge(at, 2))
	}
	return b
}

// appendStep appends a STEP of lua/apply.lua. The indexes count from 0 here, and from 1 in Lua.
// startFromIndex may be noKey.
func appendStep(b []byte, keyIndex, startFromIndex, chargeIndex int, endsRequest bool) []byte {
	b = binary.LittleEndian.AppendUint16(b, uint16(keyIndex+1))
	b = binary.LittleEndian.AppendUint16(b, uint16(startFromIndex+1))
	b = binary.LittleEndian.AppendUint16(b, uint16(chargeIndex+1))
	return append(b, flag(endsRequest))
}

// parseOutcome parses the READING of lua/counter.lua at the start of s.
func parseOutcome(s string, now algorithms.Micros) backends.Outcome {
	switch s[0] {
	case noRoomVerdict:
		return backends.Outcome{Err: ErrFull}
	case unreadableVerdict:
		return backends.Outcome{Err: errUnreadable}
	}
	numbers := s[2:]
	reading := algorithms.Reading{
		Verdict: algorithms.Verdict(s[0]),
		Kept:    s[1] == 1,
		Now:     now,
		BanEnd:  algorithms.Micros(numberAt(numbers, 0)),
		State: algorithms.State{
			Used:    numberAt(numbers, 1),
			At:      algorithms.Micros(numberAt(numbers, 2)),
			Carry:   numberAt(numbers, 3),
			Details: [4]int64{numberAt(numbers, 4), numberAt(numbers, 5), numberAt(numbers, 6), numberAt(numbers, 7)},
		},
	}
	return backends.Outcome{Source: backends.Stored, Reading: reading}
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func appendNumbers[N ~int64](b []byte, numbers ...N) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(float64(n)))
	}
	return b
}

// numberAt returns number i of s.
func numberAt(s string, i int) int64 {
	bits := binary.LittleEndian.Uint64([]byte(s[i*numberSize:][:numberSize]))
	return int64(math.Float64frombits(bits))
}
