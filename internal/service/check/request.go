package check

import (
	"time"

	rlsdv1 "github.com/rlsd/rlsd/api/rlsd/v1"
	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/service/rpc"
)

// request is a CheckRequest as it was sent, by gRPC or in JSON, mistakes included.
type request struct {
	// check lacks its Mode and MaxWait until validate sets them.
	check   descriptors.Check
	mode    rlsdv1.Mode
	maxWait duration
	// hasLimit says of each descriptor whether it has an inline limit, be it an empty one.
	hasLimit []bool
}

var modes = [...]descriptors.Mode{
	rlsdv1.Mode_MODE_UNSPECIFIED: descriptors.Take,
	rlsdv1.Mode_MODE_TAKE:        descriptors.Take,
	rlsdv1.Mode_MODE_RECORD:      descriptors.Record,
	rlsdv1.Mode_MODE_PEEK:        descriptors.Peek,
	rlsdv1.Mode_MODE_REFUND:      descriptors.Refund,
}

// validate returns the check that r asks for, which is part of r, or the first mistake in it.
func (r *request) validate() (*descriptors.Check, error) {
	if err := r.mistake(); err != nil {
		return nil, err
	}
	check := &r.check
	check.Mode = modes[r.mode]
	check.MaxWait = r.maxWait.asMaxWait()
	check.Cost = min(check.Cost, algorithms.MaxCost)
	for i := range check.Amounts {
		check.Amounts[i].Cost = min(check.Amounts[i].Cost, algorithms.MaxCost)
	}
	return check, nil
}

func (r *request) mistake() error {
	switch {
	case r.check.Domain == "":
		return rpc.Invalid("domain: is required")
	case r.check.Cost < 0:
		return rpc.Invalid("cost: is %d, want 0 or more; MODE_REFUND gives a cost back", r.check.Cost)
	case r.mode < 0 || int(r.mode) >= len(modes):
		return rpc.Invalid("mode: is %d, want MODE_TAKE, MODE_RECORD, MODE_PEEK or MODE_REFUND", r.mode)
	case r.maxWait.seconds < 0 || r.maxWait.nanos < 0:
		return rpc.Invalid("max_wait: is negative")
	}
	for _, amount := range r.check.Amounts {
		if amount.Meter == "" {
			return rpc.Invalid("amounts: a meter's name is empty")
		}
		if amount.Cost < 0 {
			return rpc.Invalid("amounts[%.100q]: is %d, want 0 or more; MODE_REFUND gives a cost back", amount.Meter, amount.Cost)
		}
	}
	for i := range r.check.Descriptors {
		if unit := r.check.Descriptors[i].InlineLimit.Unit; r.hasLimit[i] && unit.Length() == 0 {
			return rpc.Invalid("descriptors[%d].limit.unit: is %d, want UNIT_SECOND to UNIT_WEEK", i, unit)
		}
	}
	return nil
}

func (r *request) footprint() int {
	return rpc.Footprint(1+len(r.check.Descriptors), r.entryCount())
}

// entryCount counts the attributes, the amounts and the entries of the descriptors.
func (r *request) entryCount() int {
	count := len(r.check.Attributes) + len(r.check.Amounts)
	for i := range r.check.Descriptors {
		count += len(r.check.Descriptors[i].Entries)
	}
	return count
}

// duration is an optional google.protobuf.Duration.
type duration struct {
	set     bool
	seconds int64
	nanos   int32
}

// asMaxWait returns 0, which allows any wait, if d is not set or is longer than any period.
func (d duration) asMaxWait() algorithms.Micros {
	if !d.set || d.seconds > int64(algorithms.MaxPeriod/algorithms.Second) {
		return 0
	}
	wait := time.Duration(d.seconds)*time.Second + time.Duration(d.nanos)
	return algorithms.MaxWaitOf(wait)
}
