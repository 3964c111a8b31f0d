package rpc

import (
	"slices"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/wire"
	"github.com/rlsd/rlsd/internal/wire/field"
)

// Extend lengthens list by one item and returns that item as an earlier call left it, so that
// the caller can use its slices again.
func Extend[T any](list *[]T) *T {
	n := len(*list)
	*list = slices.Grow(*list, 1)[:n+1]
	return &(*list)[n]
}

// DecodeEntry reads a key and a value and appends them, unless there are already too many entries.
func DecodeEntry(entries []descriptors.Entry, r wire.Reader) []descriptors.Entry {
	if len(entries) > descriptors.MaxEntries {
		return entries
	}
	var entry descriptors.Entry
	for r.Next() {
		switch r.Tag {
		case field.EntryKey:
			entry.Key = r.Text()
		case field.EntryValue:
			entry.Value = r.Text()
		}
	}
	return append(entries, entry)
}

// DecodeInlineLimit reads a descriptor's limit into rate.
func DecodeInlineLimit(rate *descriptors.Rate, r wire.Reader) {
	for r.Next() {
		switch r.Tag {
		case field.InlineLimitRequestsPerUnit:
			rate.Count = uint32(r.Number)
		case field.InlineLimitUnit:
			rate.Unit = descriptors.Unit(r.Number)
		case field.InlineLimitUnitMultiplier:
			rate.Multiplier = uint32(r.Wrapped(uint64(rate.Multiplier)))
		}
	}
}

// WithinBound returns as much of a list as a decoder keeps: at most one item more than bound.
func WithinBound[T any](list []T, bound int) []T { return list[:min(len(list), bound+1)] }

type entryMessage interface {
	GetKey() string
	GetValue() string
}

// Entries converts the generated entries of either protocol.
func Entries[E entryMessage](messages []E) []descriptors.Entry {
	messages = WithinBound(messages, descriptors.MaxEntries)
	entries := make([]descriptors.Entry, len(messages))
	for i, m := range messages {
		entries[i] = descriptors.Entry{Key: m.GetKey(), Value: m.GetValue()}
	}
	return entries
}

type limitMessage[U ~int32] interface {
	GetRequestsPerUnit() uint32
	GetUnit() U
	GetUnitMultiplier() *wrapperspb.UInt32Value
}

// InlineLimit converts the generated limit, which may be nil, of either protocol's descriptor.
func InlineLimit[U ~int32](m limitMessage[U]) descriptors.Rate {
	return descriptors.Rate{
		Count:      m.GetRequestsPerUnit(),
		Unit:       descriptors.Unit(m.GetUnit()),
		Multiplier: m.GetUnitMultiplier().GetValue(),
	}
}
