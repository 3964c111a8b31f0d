package check

import (
	"slices"

	rlsdv1 "github.com/rlsd/rlsd/api/rlsd/v1"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/service/rpc"
	"github.com/rlsd/rlsd/internal/wire"
	"github.com/rlsd/rlsd/internal/wire/field"
)

// decode makes r the CheckRequest in m, and uses r's memory again. Of each list it keeps at most
// one more item than a request may have, which is enough to refuse it.
func (r *request) decode(m wire.Reader) {
	r.reset()
	check := &r.check
	for m.Next() {
		switch m.Tag {
		case field.CheckDomain:
			check.Domain = m.Text()
		case field.CheckAttributes:
			check.Attributes = rpc.DecodeEntry(check.Attributes, m.Message())
		case field.CheckCost:
			check.Cost = int64(m.Number)
			check.HasCost = true
		case field.CheckMode:
			r.mode = rlsdv1.Mode(m.Number)
		case field.CheckAmounts:
			r.decodeAmount(m.Message())
		case field.CheckDescriptors:
			r.decodeDescriptor(m.Message())
		case field.CheckMaxWait:
			r.maxWait.decode(m.Message())
		}
	}
}

func (r *request) reset() {
	r.check = descriptors.Check{
		Attributes:  r.check.Attributes[:0],
		Descriptors: r.check.Descriptors[:0],
		Amounts:     r.check.Amounts[:0],
	}
	r.mode = rlsdv1.Mode_MODE_UNSPECIFIED
	r.maxWait = duration{}
	r.hasLimit = r.hasLimit[:0]
}

// addDescriptor adds an empty descriptor, in the memory of an earlier one if there is any.
func (r *request) addDescriptor() *descriptors.Descriptor {
	d := rpc.Extend(&r.check.Descriptors)
	*d = descriptors.Descriptor{Entries: d.Entries[:0]}
	return d
}

// decodeAmount reads an entry of the amounts map, which replaces an earlier one for its meter.
func (r *request) decodeAmount(m wire.Reader) {
	if len(r.check.Amounts) > descriptors.MaxEntries {
		return
	}
	var amount descriptors.Amount
	for m.Next() {
		switch m.Tag {
		case field.AmountKey:
			amount.Meter = m.Text()
		case field.AmountValue:
			amount.Cost = int64(m.Number)
		}
	}
	r.check.Amounts = slices.DeleteFunc(r.check.Amounts, func(earlier descriptors.Amount) bool { return earlier.Meter == amount.Meter })
	r.check.Amounts = append(r.check.Amounts, amount)
}

func (r *request) decodeDescriptor(m wire.Reader) {
	if len(r.check.Descriptors) > descriptors.MaxDescriptors {
		return
	}
	d := r.addDescriptor()
	hasLimit := false
	for m.Next() {
		switch m.Tag {
		case field.DescriptorEntries:
			d.Entries = rpc.DecodeEntry(d.Entries, m.Message())
		case field.DescriptorLimit:
			rpc.DecodeInlineLimit(&d.InlineLimit, m.Message())
			hasLimit = true
		}
	}
	r.hasLimit = append(r.hasLimit, hasLimit)
}

func (d *duration) decode(m wire.Reader) {
	d.set = true
	for m.Next() {
		switch m.Tag {
		case field.DurationSeconds:
			d.seconds = int64(m.Number)
		case field.DurationNanos:
			d.nanos = int32(m.Number)
		}
	}
}
