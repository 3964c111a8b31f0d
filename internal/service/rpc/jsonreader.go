package rpc

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// JSONReader reads a message in protobuf's JSON mapping, value by value, without building the
// generated message. After the first mistake its methods return zero values, and Close reports it.
// The zero value is ready for Reset.
type JSONReader struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
	body    []byte
	// text is the one copy of the body. Every string without an escape is a part of it.
	text string
	err  error
}

// Reset makes j read body, which it does not refer to after Close.
func (j *JSONReader) Reset(body []byte) {
	j.input = *bytes.NewBuffer(body)
	j.decoder.Reset(&j.input)
	j.body = body
	j.text = string(body)
	j.err = nil
}

// Close returns the first mistake in the body, as a gRPC status that starts with the field at fault.
func (j *JSONReader) Close() error {
	if j.err == nil {
		if _, err := j.decoder.ReadToken(); !errors.Is(err, io.EOF) {
			j.err = errors.New("the body goes on after its object")
		}
	}
	body := j.body
	mistake := j.err
	j.Reset(nil)
	if mistake == nil {
		return nil
	}
	if _, err := membersOf(body); err != nil {
		mistake = err
	}
	return Invalid("%v", mistake)
}

// JSONMessage steps through the fields of a message.
type JSONMessage struct {
	// Field is the current field's name in the .proto, whichever of its names the body has.
	Field protoreflect.Name

	reader *JSONReader
	fields protoreflect.FieldDescriptors
	// seen has a bit for the index of each field so far.
	seen uint64
}

// Message starts on an object that may have fields, of which there are at most 64.
func (j *JSONReader) Message(fields protoreflect.FieldDescriptors) JSONMessage {
	j.BeginMap()
	return JSONMessage{reader: j, fields: fields}
}

// Next moves to the next field that is not null, and reports whether there is one. The caller must
// then read its value.
func (m *JSONMessage) Next() bool {
	j := m.reader
	for j.More() {
		name := j.Text()
		field := fieldNamed(m.fields, name)
		if field == nil {
			j.failUnknown(name, m.fields)
			return false
		}
		bit := uint64(1) << field.Index()
		if m.seen&bit != 0 {
			j.failDuplicate(j.decoder.StackPointer())
			return false
		}
		m.seen |= bit

		if j.decoder.PeekKind() != 'n' {
			m.Field = field.Name()
			return true
		}
		j.skipToken()
	}
	return false
}

// BeginMap starts on an object. While there is More, read a key with Text and then its value.
// A key that comes twice is a mistake.
func (j *JSONReader) BeginMap() { j.begin('{', "an object") }

// BeginList starts on an array. While there is More, read an item.
func (j *JSONReader) BeginList() { j.begin('[', "a list") }

func (j *JSONReader) begin(kind jsontext.Kind, want string) {
	if j.decoder.PeekKind() == kind {
		j.skipToken()
		return
	}
	j.failValue(j.scalar(), want)
}

// More reports whether the current map or list goes on. If not, it moves past its end.
func (j *JSONReader) More() bool {
	if j.err != nil {
		return false
	}
	if kind := j.decoder.PeekKind(); kind == '}' || kind == ']' {
		j.skipToken()
		return false
	}
	return true
}

// Text reads a string.
func (j *JSONReader) Text() string { return j.unquote(j.scalar(), "a string") }

// MapText reads a value in a map of strings.
func (j *JSONReader) MapText() string {
	return j.unquote(j.scalar(), "an object whose values are strings")
}

// Int64 reads a whole number, with or without quotes.
func (j *JSONReader) Int64() int64 {
	raw := j.scalar()
	n, ok := parseInteger(raw)
	if !ok {
		j.failValue(raw, "a whole number of at most 64 bits")
	}
	return n
}

// Uint32 reads a whole number, with or without quotes.
func (j *JSONReader) Uint32() uint32 {
	raw := j.scalar()
	n, ok := parseInteger(raw)
	if !ok || n < 0 || n > math.MaxUint32 {
		j.failValue(raw, "a whole number from 0 to 4294967295")
		return 0
	}
	return uint32(n)
}

// Enum reads the name of one of values, or any number of 32 bits.
func (j *JSONReader) Enum(values protoreflect.EnumValueDescriptors) protoreflect.EnumNumber {
	raw := j.scalar()
	if isQuoted(raw) {
		name := j.unquote(raw, "a name")
		if value := values.ByName(protoreflect.Name(name)); value != nil {
			return value.Number()
		}
	} else if n, ok := parseInteger(raw); ok && n >= math.MinInt32 && n <= math.MaxInt32 {
		return protoreflect.EnumNumber(n)
	}
	j.failValue(raw, nameList(values))
	return 0
}

// Duration reads a google.protobuf.Duration.
func (j *JSONReader) Duration() (seconds int64, nanos int32) {
	raw := j.scalar()
	var d durationpb.Duration
	if protojson.Unmarshal([]byte(raw), &d) != nil {
		j.failValue(raw, `seconds, such as "1.5s"`)
	}
	return d.GetSeconds(), d.GetNanos()
}

// scalar reads a string, number, boolean or null, and returns it as it is written. Of an object
// or an array it reads only the opening bracket.
func (j *JSONReader) scalar() string {
	size := 1
	if kind := j.decoder.PeekKind(); kind == '{' || kind == '[' {
		j.skipToken()
	} else {
		value, err := j.decoder.ReadValue()
		j.failSyntax(err)
		size = len(value)
	}
	if j.err != nil {
		return ""
	}
	end := int(j.decoder.InputOffset())
	return j.text[end-size : end]
}

func (j *JSONReader) skipToken() {
	_, err := j.decoder.ReadToken()
	j.failSyntax(err)
}

func isQuoted(raw string) bool { return strings.HasPrefix(raw, `"`) }

// unquote returns the string that raw stands for. If raw is no string, the mistake says want.
func (j *JSONReader) unquote(raw, want string) string {
	if !isQuoted(raw) {
		j.failValue(raw, want)
		return ""
	}
	if !strings.Contains(raw, `\`) {
		return raw[1 : len(raw)-1]
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	j.failSyntax(err)
	return string(text)
}

// parseInteger leaves all but plain digits to protojson, which also takes "12", 12.0 and 1.2e1.
func parseInteger(raw string) (int64, bool) {
	if n, err := strconv.ParseInt(raw, 10, 64); err == nil {
		return n, true
	}
	var n wrapperspb.Int64Value
	err := protojson.Unmarshal([]byte(raw), &n)
	return n.GetValue(), err == nil
}
