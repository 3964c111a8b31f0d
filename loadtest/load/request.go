package load

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	rlsdv1 "github.com/rlsd/rlsd/api/rlsd/v1"
)

// Interface is the API that the load calls.
type Interface string

// The interfaces.
const (
	Envoy  Interface = "envoy"  // RateLimitService.ShouldRateLimit
	Native Interface = "native" // RateLimiter.Check
	Batch  Interface = "batch"  // RateLimiter.CheckBatch
	HTTP   Interface = "http"   // POST /v1/check

	// Proxy is a GET, with the attributes for headers, to a proxy that asks the server.
	// Status 200 means admitted, and 429 refused.
	Proxy Interface = "proxy"
)

func (i Interface) usesHTTP1() bool { return i == HTTP || i == Proxy }

const (
	// keyMark stands for the key in a Request.
	keyMark = "{key}"
	// keyBlank marks a key's place in an encoded request. It is keyDigits long.
	keyBlank = "~~key~here~~"

	maxBatch = 1000
)

// Request describes the calls. Entries are written "org=acme,user={key}", where
// {key} stands for the key that each check draws.
type Request struct {
	Interface   Interface
	Domain      string
	Attributes  string   // for a domain's limits; Envoy sends them as one more descriptor
	Descriptors []string // for a domain's descriptors tree
	BatchSize   int      // checks in a call to Batch
}

// message is an encoded request with blanks for its keys.
type message struct {
	path   string
	body   []byte
	blanks [][]int // for each check, the offsets in body where its key goes
	read   func(reply []byte) outcome
}

func (r Request) encode() (*message, error) {
	check, call, err := r.Messages()
	if err != nil {
		return nil, err
	}
	var m message
	checks := 1
	switch r.Interface {
	case Envoy:
		m.path = rlsv3.RateLimitService_ShouldRateLimit_FullMethodName
		m.read = protobuf(readEnvoy)
		m.body, err = proto.Marshal(call)
	case Native:
		m.path = rlsdv1.RateLimiter_Check_FullMethodName
		m.read = protobuf(readCheck)
		m.body, err = proto.Marshal(check)
	case Batch:
		checks = r.BatchSize
		if checks < 1 || checks > maxBatch {
			return nil, fmt.Errorf("batch size is %d, want 1 to %d", checks, maxBatch)
		}
		m.path = rlsdv1.RateLimiter_CheckBatch_FullMethodName
		m.read = protobuf(readBatch)
		m.body, err = proto.Marshal(&rlsdv1.CheckBatchRequest{Checks: slices.Repeat([]*rlsdv1.CheckRequest{check}, checks)})
	case HTTP:
		m.path = "/v1/check"
		m.read = readJSON
		m.body, err = protojson.Marshal(check)
	case Proxy:
		m.body = headerLines(check.GetAttributes())
	default:
		return nil, fmt.Errorf("interface is %q, want envoy, native, batch, http or proxy", r.Interface)
	}
	if err != nil {
		return nil, err
	}
	m.findBlanks(checks)
	return &m, nil
}

// headerLines writes HTTP headers, and the empty line that ends them.
func headerLines(headers map[string]string) []byte {
	var lines []byte
	for name, value := range headers {
		lines = fmt.Appendf(lines, "%s: %s\r\n", name, value)
	}
	return append(lines, "\r\n"...)
}

// Messages returns one check in its native form and in Envoy's, with a blank for the key.
func (r Request) Messages() (*rlsdv1.CheckRequest, *rlsv3.RateLimitRequest, error) {
	if r.Attributes == "" && len(r.Descriptors) == 0 {
		return nil, nil, errors.New("the request is empty: want attributes or a descriptor, such as user={key}")
	}
	check := &rlsdv1.CheckRequest{Domain: r.Domain, Attributes: map[string]string{}}
	call := &rlsv3.RateLimitRequest{Domain: r.Domain}
	for _, text := range r.Descriptors {
		entries, err := parseEntries(text)
		if err != nil {
			return nil, nil, err
		}
		check.Descriptors = append(check.Descriptors, &rlsdv1.Descriptor{Entries: entries})
		call.Descriptors = append(call.Descriptors, envoyDescriptor(entries))
	}
	if r.Attributes != "" {
		entries, err := parseEntries(r.Attributes)
		if err != nil {
			return nil, nil, err
		}
		for _, entry := range entries {
			check.Attributes[entry.GetKey()] = entry.GetValue()
		}
		call.Descriptors = append(call.Descriptors, envoyDescriptor(entries))
	}
	return check, call, nil
}

func parseEntries(text string) ([]*rlsdv1.Entry, error) {
	var entries []*rlsdv1.Entry
	for pair := range strings.SplitSeq(text, ",") {
		key, value, ok := strings.Cut(strings.TrimSpace(pair), "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("%q in %q is not KEY=VALUE", pair, text)
		}
		entries = append(entries, &rlsdv1.Entry{Key: key, Value: strings.ReplaceAll(value, keyMark, keyBlank)})
	}
	return entries, nil
}

func envoyDescriptor(entries []*rlsdv1.Entry) *commonv3.RateLimitDescriptor {
	var d commonv3.RateLimitDescriptor
	for _, entry := range entries {
		d.Entries = append(d.Entries, &commonv3.RateLimitDescriptor_Entry{Key: entry.GetKey(), Value: entry.GetValue()})
	}
	return &d
}

// findBlanks shares the body's blanks equally among its checks.
func (m *message) findBlanks(checks int) {
	var offsets []int
	for from := 0; ; from += keyDigits {
		gap := bytes.Index(m.body[from:], []byte(keyBlank))
		if gap < 0 {
			break
		}
		from += gap
		offsets = append(offsets, from)
	}
	each := len(offsets) / checks
	for i := range checks {
		m.blanks = append(m.blanks, offsets[i*each:(i+1)*each])
	}
}

// filler returns a function that gives the next call's bytes: prefix and then
// the body with new keys. Each result is valid until the next.
func (m *message) filler(prefix []byte, draw func() int64) func() []byte {
	call := slices.Concat(prefix, m.body)
	body := call[len(prefix):]
	return func() []byte {
		for _, offsets := range m.blanks {
			var digits [keyDigits]byte
			key := draw()
			for i := keyDigits - 1; i >= 0; i-- {
				digits[i] = '0' + byte(key%10)
				key /= 10
			}
			for _, offset := range offsets {
				copy(body[offset:], digits[:])
			}
		}
		return call
	}
}
