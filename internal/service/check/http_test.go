package check

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	rlsdv1 "github.com/rlsd/rlsd/api/rlsd/v1"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/service/bounds"
	"github.com/rlsd/rlsd/internal/service/rpc"
)

// requestOf converts a generated request.
func requestOf(m *rlsdv1.CheckRequest) request {
	r := request{
		check: descriptors.Check{Domain: m.GetDomain(), Cost: m.GetCost(), HasCost: m.Cost != nil},
		mode:  m.GetMode(),
	}
	if wait := m.GetMaxWait(); wait != nil {
		r.maxWait = duration{set: true, seconds: wait.GetSeconds(), nanos: wait.GetNanos()}
	}
	for key, value := range m.GetAttributes() {
		r.check.Attributes = append(r.check.Attributes, descriptors.Entry{Key: key, Value: value})
	}
	amounts := m.GetAmounts()
	for _, meter := range slices.Sorted(maps.Keys(amounts)) {
		r.check.Amounts = append(r.check.Amounts, descriptors.Amount{Meter: meter, Cost: amounts[meter]})
	}
	for _, d := range rpc.WithinBound(m.GetDescriptors(), descriptors.MaxDescriptors) {
		r.check.Descriptors = append(r.check.Descriptors, descriptors.Descriptor{
			Entries:     rpc.Entries(d.GetEntries()),
			InlineLimit: rpc.InlineLimit(d.GetLimit()),
		})
		r.hasLimit = append(r.hasLimit, d.GetLimit() != nil)
	}
	return r
}

func marshalWithProtojson(t testing.TB, response *rlsdv1.CheckResponse) []byte {
	line, err := rpc.MarshalJSON(protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}, response)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func post(body string) *http.Request {
	return httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/v1/check", strings.NewReader(body))
}

// oracle holds a service to what protojson and generated messages make of the same bodies.
type oracle struct {
	direct, generated *Service
	// request and reader are used for body after body, as a pool would use them.
	request request
	reader  rpc.JSONReader
}

func newOracle(t testing.TB) *oracle {
	o := new(oracle)
	o.direct, _ = newService(t, false)
	o.generated, _ = newService(t, false)
	return o
}

// emptyExponent finds a number such as 1e, which is not JSON although protojson takes it.
var emptyExponent = regexp.MustCompile(`\d[eE][\s,}]`)

// compare fails unless body is read and answered alike both ways. It returns the HTTP status.
func (o *oracle) compare(t *testing.T, body string) int {
	t.Helper()
	got := httptest.NewRecorder()
	o.direct.ServeHTTP(got, post(body))

	want := httptest.NewRecorder()
	var message rlsdv1.CheckRequest
	claim := bounds.NewClaim(t.Context())
	err := rpc.ReadJSON(want, post(body), &claim, &message)
	text := bytes.TrimPrefix([]byte(body), []byte("\uFEFF"))
	o.reader.Reset(text)
	o.request.decodeJSON(&o.reader)
	mistake := o.reader.Close()

	hasEmptyExponent := emptyExponent.Match(text) && !json.Valid(text)
	if err != nil || hasEmptyExponent {
		if mistake == nil || got.Code != http.StatusBadRequest {
			t.Fatalf("%q: got %d %s, want %v", body, got.Code, got.Body, err)
		}
		return got.Code
	}
	if mistake != nil {
		t.Fatalf("%q: %v", body, mistake)
	}
	if got, want := describe(o.request), describe(requestOf(&message)); got != want {
		t.Fatalf("%q:\n got %s\nwant %s", body, got, want)
	}
	o.answer(t, want, &message)
	if got.Code != want.Code || got.Body.String() != want.Body.String() || fmt.Sprint(got.Header()) != fmt.Sprint(want.Header()) {
		t.Fatalf("%q:\n got %d %v %s\nwant %d %v %s", body, got.Code, got.Header(), got.Body, want.Code, want.Header(), want.Body)
	}
	return got.Code
}

func (o *oracle) answer(t *testing.T, w http.ResponseWriter, message *rlsdv1.CheckRequest) {
	e := exchange{decider: o.generated.decider, request: requestOf(message)}
	encoded, err := e.Answer(t.Context(), nil)
	if err != nil {
		writeError(w, err)
		return
	}
	var response rlsdv1.CheckResponse
	if err := proto.Unmarshal(encoded, &response); err != nil {
		t.Fatal(err)
	}
	summary := rpc.Summarize(&e.batch.Decisions[0])
	o.generated.headers.Set(w.Header(), &summary, time.Now())
	rpc.WriteJSON(w, summary.Status(), marshalWithProtojson(t, &response))
}

// Values as they are written in JSON. The odd ones are wrong for most fields, or for all.
var (
	sampleStrings = []string{`"user"`, `"org"`, `"job"`, `"login"`, `"trial"`, `"tenant"`, `"blocked"`, `""`,
		`"\u0075ser"`, `"é\"\\\/\b\f\n\r\t\u0000<\u2028"`, `"\ud83d\ude00"`}
	sampleIntegers  = []string{`0`, `-0`, `1`, `2`, `"1"`, `"\u0033"`, `1.0`, `1e2`, `"20E-1"`, `4294967295`}
	sampleDurations = []string{`"0s"`, `"1s"`, `"1.5s"`, `".000000001s"`, `"+2.s"`, `"315576000000s"`}
	oddValues       = []string{`null`, `true`, `{}`, `[]`, `[null]`, `[[]]`, `{"value":1}`, `{"seconds":1}`, `-1`, `"-1"`, `9`, `1.5`,
		`01`, `"01"`, `+1`, `"+1"`, `" 1"`, `"1 2"`, `"0x1"`, `"1e"`, `1e`, `1.`, `1e400`, `2147483648`, `-2147483649`, `4294967296`,
		`9223372036854775807`, `"9223372036854775808"`, `-9223372036854775808`, `"peek"`, `"MODE_PEEK"`, `"-1s"`, `"1ms"`,
		`"315576000001s"`, `"1.0000000001s"`, `"\ud83d"`, `"\ude00\ud83d"`, `"\x"`, "\"\xff\"", "\"\t\"", `nul`, ``}
)

// bodyWriter makes random JSON for a message. It goes by the descriptor, and so uses any new field.
type bodyWriter struct {
	*rand.Rand
	// oddOneIn is how rare a mistake is.
	oddOneIn int
}

func (w bodyWriter) pick(from ...string) string { return from[w.IntN(len(from))] }

func (w bodyWriter) isOdd() bool { return w.IntN(w.oddOneIn) == 0 }

func (w bodyWriter) join(items []string) string {
	if len(items) > 0 && w.isOdd() {
		items = append(items, w.pick(items[0], `"colour":1`, ""))
	}
	return strings.Join(items, w.pick(",", ", ", "\r\n\t,"))
}

func (w bodyWriter) message(d protoreflect.MessageDescriptor) string {
	var members []string
	for _, i := range w.Perm(d.Fields().Len()) {
		f := d.Fields().Get(i)
		name := w.pick(f.TextName(), f.JSONName())
		switch {
		case name == "domain" && !w.isOdd():
			members = append(members, `"domain":"api"`)
		case w.isOdd():
			members = append(members, fmt.Sprintf(`%q:null,%q:%s`, f.JSONName(), f.TextName(), w.field(f)))
		case w.IntN(2) == 0:
			members = append(members, fmt.Sprintf("%q: %s", name, w.field(f)))
		}
	}
	return "{" + w.join(members) + "}"
}

func (w bodyWriter) field(f protoreflect.FieldDescriptor) string {
	var items []string
	switch {
	case w.IntN(10) == 0:
		return "null"
	case w.isOdd():
		return w.pick(oddValues...)
	case f.IsMap():
		for _, i := range w.Perm(len(sampleStrings))[:w.IntN(4)] {
			items = append(items, sampleStrings[i]+":"+w.value(f.MapValue()))
		}
		return "{" + w.join(items) + "}"
	case f.IsList():
		for range w.IntN(3) {
			items = append(items, w.value(f))
		}
		return "[" + w.join(items) + "]"
	}
	return w.value(f)
}

func (w bodyWriter) value(f protoreflect.FieldDescriptor) string {
	switch {
	case w.isOdd():
		return w.pick(oddValues...)
	case f.Kind() == protoreflect.StringKind:
		return w.pick(sampleStrings...)
	case f.Kind() == protoreflect.BoolKind:
		return w.pick("true", "false")
	case f.Enum() != nil:
		value := f.Enum().Values().Get(w.IntN(f.Enum().Values().Len()))
		return w.pick(fmt.Sprintf("%q", value.Name()), fmt.Sprint(value.Number()), fmt.Sprint(value.Number(), ".0"))
	case f.Message() == nil || f.Message().Name() == "UInt32Value":
		return w.pick(sampleIntegers...)
	case f.Message().Name() == "Duration":
		return w.pick(sampleDurations...)
	}
	return w.message(f.Message())
}

var requestDescriptor = new(rlsdv1.CheckRequest).ProtoReflect().Descriptor()

func TestHTTPAgreesWithProtojson(t *testing.T) {
	o := newOracle(t)
	w := bodyWriter{Rand: rand.New(rand.NewPCG(1, 2)), oddOneIn: 30}
	statuses := map[int]int{}
	for range 10_000 {
		statuses[o.compare(t, w.message(requestDescriptor))]++
	}
	for _, status := range []int{200, 400, 403, 404, 429} {
		if statuses[status] == 0 {
			t.Errorf("no body got %d: %v", status, statuses)
		}
	}
}

func TestHTTPAgreesWithProtojsonOnEveryValueInEveryPlace(t *testing.T) {
	o := newOracle(t)
	for _, place := range []string{
		`"attributes":%s`, `"attributes":{"user":%s}`, `"attributes":{%s:"u"}`, `"cost":%s`, `"mode":%s`, `"maxWait":%s`,
		`"amounts":%s`, `"amounts":{"t":%s}`, `"descriptors":%s`, `"descriptors":[%s]`, `"descriptors":[{"entries":[%s]}]`,
		`"descriptors":[{"entries":[{"key":%s}]}]`, `"descriptors":[{"limit":%s}]`, `"descriptors":[{"limit":{"unit":%s}}]`,
		`"descriptors":[{"limit":{"unit":1,"requestsPerUnit":%s}}]`, `"descriptors":[{"limit":{"unit":1,"unit_multiplier":%s}}]`,
		`%s:1`, `"cost":1}%s`,
	} {
		for _, value := range slices.Concat(sampleStrings, sampleIntegers, sampleDurations, oddValues) {
			o.compare(t, `{"domain":"api",`+fmt.Sprintf(place, value)+`}`)
			o.compare(t, `{"domain":"api"}`+value)
		}
	}
}

func TestHTTPAgreesWithProtojsonAtTheBounds(t *testing.T) {
	o := newOracle(t)
	for _, list := range []struct {
		around, item string
		bound        int
	}{
		{around: `"attributes":{%s}`, item: `"k%d":"v"`, bound: descriptors.MaxEntries},
		{around: `"amounts":{%s}`, item: `"m%d":1`, bound: descriptors.MaxEntries},
		{around: `"descriptors":[{"entries":[%s]}]`, item: `{"key":"k%d"}`, bound: descriptors.MaxEntries},
		{around: `"descriptors":[%s]`, item: `{"entries":[{"key":"tenant","value":"%d"}]}`, bound: descriptors.MaxDescriptors},
	} {
		var items []string
		for len(items) < list.bound+3 {
			items = append(items, fmt.Sprintf(list.item, len(items)))
			if len(items) < list.bound {
				continue
			}
			status := o.compare(t, `{"domain":"api",`+fmt.Sprintf(list.around, strings.Join(items, ","))+`}`)
			if isOver := len(items) > list.bound; isOver != (status == http.StatusBadRequest) {
				t.Errorf("%s with %d items: got %d", list.around, len(items), status)
			}
		}
	}
}

func FuzzHTTPAgreesWithProtojson(f *testing.F) {
	w := bodyWriter{Rand: rand.New(rand.NewPCG(3, 4)), oddOneIn: 50}
	for range 50 {
		f.Add(w.message(requestDescriptor))
	}
	f.Add("\uFEFF {} ")
	o := newOracle(f)
	f.Fuzz(func(t *testing.T, body string) { o.compare(t, body) })
}

// fill gives every field of m a value, at every depth.
func fill(t *testing.T, m protoreflect.Message, random *rand.Rand) {
	value := func(f protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
		switch empty.Interface().(type) {
		case bool:
			return protoreflect.ValueOf(true)
		case int32:
			return protoreflect.ValueOf([]int32{1, 1000, 120_000_000, 999_999_999}[random.IntN(4)])
		case int64:
			return protoreflect.ValueOf(1 + random.Int64N(1e10))
		case uint32:
			return protoreflect.ValueOf(1 + random.Uint32N(1e9))
		case string:
			return protoreflect.ValueOf(fmt.Sprint("é\"\\/\b\f\n\r\t\x00\x1f\x7f<\u2028\uFFFD", random.Int()))
		case protoreflect.EnumNumber:
			return protoreflect.ValueOf(protoreflect.EnumNumber(1 + random.IntN(9)))
		case protoreflect.Message:
			fill(t, empty.Message(), random)
		default:
			t.Fatalf("%s: this test has no value of kind %v", f.FullName(), f.Kind())
		}
		return empty
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch f := fields.Get(i); {
		case f.IsMap():
			entries := m.Mutable(f).Map()
			entries.Set(value(f, f.MapKey().Default()).MapKey(), value(f, entries.NewValue()))
		case f.IsList():
			list := m.Mutable(f).List()
			list.Append(value(f, list.NewElement()))
			list.Append(value(f, list.NewElement()))
		default:
			m.Set(f, value(f, m.NewField(f)))
		}
	}
}

func TestHTTPKnowsEveryFieldOfTheProto(t *testing.T) {
	o := newOracle(t)
	random := rand.New(rand.NewPCG(5, 6))
	for range 50 {
		var request rlsdv1.CheckRequest
		fill(t, request.ProtoReflect(), random)
		o.compare(t, protojson.Format(&request))

		var response rlsdv1.CheckResponse
		fill(t, response.ProtoReflect(), random)
		if random.IntN(2) == 0 {
			response.Wait.Seconds *= -random.Int64N(2)
			response.Wait.Nanos *= -1
		}
		got, err := JSON(&response)
		if want := marshalWithProtojson(t, &response); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("\n got %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestAMistakeInJSONIsNamedWithItsPlace(t *testing.T) {
	for body, want := range map[string]string{
		`{"domain": {}}`:                        `domain: invalid value: {; want a string`,
		`{"max_wait": 1}`:                       `max_wait: invalid value: 1; want seconds, such as "1.5s"`,
		`{"max_wait": "1s", "maxWait": "1s"}`:   `duplicate field "maxWait"`,
		`{"attributes": {"a": "", "a": ""}}`:    `attributes: duplicate field "a"`,
		`{"amounts": {"t": true}}`:              `amounts: invalid value at /amounts/t: true; want a whole number`,
		`{"descriptors": [{}, 5]}`:              `descriptors: invalid value at /descriptors/1: 5; want an object`,
		`{"descriptors": [{"limit": {"x":1}}]}`: `descriptors: unknown field "x"`,
		`{"cost": 1e}`:                          `the body is not JSON`,
		`{} {}`:                                 `the body is not JSON`,
	} {
		var c httpCall
		if err := c.answer(t.Context(), []byte(body)); err == nil || !strings.Contains(err.Error(), "desc = "+want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}

// jsonCall returns a function that decodes, decides and encodes a check with so many attributes.
func jsonCall(t testing.TB, attributes int) func() {
	s, _ := newService(t, false)
	body := []byte(`{"domain":"api","cost":1,"mode":"MODE_TAKE","attributes":{"key":"k"`)
	for i := range attributes - 1 {
		body = fmt.Appendf(body, `,"attribute%d":"some value"`, i)
	}
	body = append(body, "}}"...)
	c := httpCall{exchange: exchange{decider: s.decider}}
	return func() {
		if err := c.answer(t.Context(), body); err != nil {
			t.Fatal(err)
		}
	}
}

func TestJSONAllocatesNothingForEachAttribute(t *testing.T) {
	few, many := testing.AllocsPerRun(100, jsonCall(t, 1)), testing.AllocsPerRun(100, jsonCall(t, 30))
	// The race detector empties pools at random, which can add an allocation or two to either.
	if many > few+2 {
		t.Errorf("%v allocations for 1 attribute, and %v for 30", few, many)
	}
}

func BenchmarkJSONWithoutNetwork(b *testing.B) {
	for _, attributes := range []int{1, 30} {
		b.Run(fmt.Sprint(attributes, " attributes"), func(b *testing.B) {
			call := jsonCall(b, attributes)
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}
