package check

import (
	"slices"
	"strings"

	rlsdv1 "github.com/rlsd/rlsd/api/rlsd/v1"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/service/rpc"
)

// The names that a body may use are those of the .proto.
var (
	requestFields    = new(rlsdv1.CheckRequest).ProtoReflect().Descriptor().Fields()
	descriptorFields = new(rlsdv1.Descriptor).ProtoReflect().Descriptor().Fields()
	entryFields      = new(rlsdv1.Entry).ProtoReflect().Descriptor().Fields()
	limitFields      = new(rlsdv1.LimitOverride).ProtoReflect().Descriptor().Fields()
	modeValues       = rlsdv1.Mode_MODE_UNSPECIFIED.Descriptor().Values()
	unitValues       = rlsdv1.Unit_UNIT_UNSPECIFIED.Descriptor().Values()
)

// decodeJSON makes r the CheckRequest in j, and uses r's memory again. [rpc.ReadBody] has
// bounded the items of its lists, and claimed their memory.
func (r *request) decodeJSON(j *rpc.JSONReader) {
	r.reset()
	check := &r.check
	for m := j.Message(requestFields); m.Next(); {
		switch m.Field {
		case "domain":
			check.Domain = j.Text()
		case "attributes":
			r.decodeJSONAttributes(j)
		case "cost":
			check.Cost = j.Int64()
			check.HasCost = true
		case "mode":
			r.mode = rlsdv1.Mode(j.Enum(modeValues))
		case "amounts":
			r.decodeJSONAmounts(j)
		case "descriptors":
			j.BeginList()
			for j.More() {
				r.decodeJSONDescriptor(j)
			}
		case "max_wait":
			r.maxWait.seconds, r.maxWait.nanos = j.Duration()
			r.maxWait.set = true
		default:
			m.Unsupported()
		}
	}
}

func (r *request) decodeJSONAttributes(j *rpc.JSONReader) {
	j.BeginMap()
	for j.More() {
		key := j.Text()
		value := j.MapText()
		r.check.Attributes = append(r.check.Attributes, descriptors.Entry{Key: key, Value: value})
	}
}

// decodeJSONAmounts sorts the amounts, so that the answer does not depend on the order of an object.
func (r *request) decodeJSONAmounts(j *rpc.JSONReader) {
	j.BeginMap()
	for j.More() {
		meter := j.Text()
		cost := j.Int64()
		r.check.Amounts = append(r.check.Amounts, descriptors.Amount{Meter: meter, Cost: cost})
	}
	slices.SortFunc(r.check.Amounts, func(a, b descriptors.Amount) int { return strings.Compare(a.Meter, b.Meter) })
}

func (r *request) decodeJSONDescriptor(j *rpc.JSONReader) {
	d := r.addDescriptor()
	hasLimit := false
	for m := j.Message(descriptorFields); m.Next(); {
		switch m.Field {
		case "entries":
			j.BeginList()
			for j.More() {
				d.Entries = append(d.Entries, decodeJSONEntry(j))
				d.Entries = rpc.WithinBound(d.Entries, descriptors.MaxEntries)
			}
		case "limit":
			d.InlineLimit = decodeJSONLimit(j)
			hasLimit = true
		default:
			m.Unsupported()
		}
	}
	r.hasLimit = append(r.hasLimit, hasLimit)

	// One descriptor too many is enough to refuse the request.
	r.check.Descriptors = rpc.WithinBound(r.check.Descriptors, descriptors.MaxDescriptors)
	r.hasLimit = rpc.WithinBound(r.hasLimit, descriptors.MaxDescriptors)
}

func decodeJSONEntry(j *rpc.JSONReader) descriptors.Entry {
	var entry descriptors.Entry
	for m := j.Message(entryFields); m.Next(); {
		switch m.Field {
		case "key":
			entry.Key = j.Text()
		case "value":
			entry.Value = j.Text()
		default:
			m.Unsupported()
		}
	}
	return entry
}

func decodeJSONLimit(j *rpc.JSONReader) descriptors.Rate {
	var rate descriptors.Rate
	for m := j.Message(limitFields); m.Next(); {
		switch m.Field {
		case "requests_per_unit":
			rate.Count = j.Uint32()
		case "unit":
			rate.Unit = descriptors.Unit(j.Enum(unitValues))
		case "unit_multiplier":
			rate.Multiplier = j.Uint32()
		default:
			m.Unsupported()
		}
	}
	return rate
}
