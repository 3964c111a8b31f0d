package load

import (
	"encoding/json"
	"net/http"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"

	"github.com/rlsd/rlsd/internal/wire"
	"github.com/rlsd/rlsd/internal/wire/field"
)

// outcome is what became of one call.
type outcome struct {
	admitted, refused, degraded int64
	failure                     string // why the call, or a check in it, failed
}

const malformedReply = "malformed reply"

func (o *outcome) count(allowed, degraded bool) {
	if allowed {
		o.admitted++
	} else {
		o.refused++
	}
	if degraded {
		o.degraded++
	}
}

// protobuf returns a reader of replies that picks out a few fields. Decoding
// them whole would cost more than everything else in a call.
func protobuf(read func(*outcome, wire.Reader)) func([]byte) outcome {
	return func(reply []byte) (o outcome) {
		var source wire.Source
		read(&o, source.Read(reply))
		if source.Close() != nil {
			return outcome{failure: malformedReply}
		}
		return o
	}
}

// readEnvoy reads a RateLimitResponse.
func readEnvoy(o *outcome, r wire.Reader) {
	var code rlsv3.RateLimitResponse_Code
	degraded := false
	for r.Next() {
		switch r.Tag {
		case field.EnvoyOverallCode:
			code = rlsv3.RateLimitResponse_Code(r.Number)
		case field.EnvoyDynamicMetadata:
			degraded = degraded || hasKey(r.Message(), "degraded")
		}
	}
	if code == rlsv3.RateLimitResponse_UNKNOWN {
		o.failure = malformedReply
		return
	}
	o.count(code == rlsv3.RateLimitResponse_OK, degraded)
}

// hasKey looks for a key in a google.protobuf.Struct.
func hasKey(fields wire.Reader, key string) bool {
	for fields.Next() {
		entry := fields.Message()
		for entry.Next() {
			if entry.Tag == field.EntryKey && entry.Text() == key {
				return true
			}
		}
	}
	return false
}

// readCheck reads a CheckResponse.
func readCheck(o *outcome, r wire.Reader) {
	var allowed, degraded bool
	for r.Next() {
		switch r.Tag {
		case field.CheckAllowed:
			allowed = r.Number != 0
		case field.CheckDegraded:
			degraded = r.Number != 0
		}
	}
	o.count(allowed, degraded)
}

// readBatch reads a CheckBatchResponse.
func readBatch(o *outcome, results wire.Reader) {
	for results.Next() {
		result := results.Message()
		for result.Next() {
			switch result.Tag {
			case field.ResultResponse:
				readCheck(o, result.Message())
			case field.ResultError: // its code is its first field
				o.failure = "in a batch: " + codes.Code(result.Wrapped(0)).String()
			}
		}
	}
}

// readStatus reads the answer of a proxy.
func readStatus(response *http.Response) outcome {
	switch response.StatusCode {
	case http.StatusOK:
		return outcome{admitted: 1}
	case http.StatusTooManyRequests:
		return outcome{refused: 1}
	default:
		return outcome{failure: "HTTP " + response.Status}
	}
}

func readJSON(reply []byte) (o outcome) {
	var answer struct {
		Allowed  *bool `json:"allowed"`
		Degraded bool  `json:"degraded"`
	}
	if json.Unmarshal(reply, &answer) != nil || answer.Allowed == nil {
		return outcome{failure: malformedReply}
	}
	o.count(*answer.Allowed, answer.Degraded)
	return o
}
