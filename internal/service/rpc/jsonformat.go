package rpc

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rlsd/rlsd/internal/wire"
	"github.com/rlsd/rlsd/internal/wire/field"
)

// JSONFormat translates encoded messages of one type into protobuf's JSON mapping, with the
// .proto's field names, and showing false and zero values.
type JSONFormat struct{ fields []jsonField }

type jsonField struct {
	tag wire.Tag
	// key is the quoted name and its colon.
	key    string
	isList bool
	// zero is written for a field that the message lacks. If it is empty, the field is left out.
	zero        string
	appendValue func(b []byte, r wire.Reader) []byte
}

// NewJSONFormat returns the format of a message. It panics at a kind of field that it cannot write.
func NewJSONFormat(message protoreflect.MessageDescriptor) *JSONFormat {
	format := new(JSONFormat)
	fields := message.Fields()
	for i := range fields.Len() {
		format.fields = append(format.fields, newJSONField(fields.Get(i)))
	}
	return format
}

func newJSONField(d protoreflect.FieldDescriptor) jsonField {
	f := jsonField{key: `"` + d.TextName() + `":`, isList: d.IsList()}
	wireType := protowire.VarintType
	switch kind := d.Kind(); {
	case d.IsMap() || d.IsPacked():
		panic(fmt.Sprintf("%s: no JSON format for a map or a list of numbers", d.FullName()))
	case kind == protoreflect.BoolKind:
		f.zero = "false"
		f.appendValue = appendBool
	case kind == protoreflect.Int64Kind:
		f.zero = `"0"`
		f.appendValue = appendInt64
	case kind == protoreflect.EnumKind:
		values := d.Enum().Values()
		f.zero = string(appendEnum(nil, values, 0))
		f.appendValue = func(b []byte, r wire.Reader) []byte { return appendEnum(b, values, r.Number) }
	case kind == protoreflect.StringKind:
		wireType = protowire.BytesType
		f.zero = `""`
		f.appendValue = appendString
	case kind == protoreflect.MessageKind && d.Message().FullName() == "google.protobuf.Duration":
		wireType = protowire.BytesType
		f.appendValue = appendDuration
	case kind == protoreflect.MessageKind:
		wireType = protowire.BytesType
		inner := NewJSONFormat(d.Message())
		f.appendValue = func(b []byte, r wire.Reader) []byte { return inner.appendObject(b, r.Message()) }
	default:
		panic(fmt.Sprintf("%s: no JSON format for %v", d.FullName(), kind))
	}
	if d.HasPresence() {
		f.zero = ""
	}
	f.tag = wire.Tag(protowire.EncodeTag(d.Number(), wireType))
	return f
}

// AppendLine appends the message in r as one line. Its fields must be in the order of the .proto.
func (format *JSONFormat) AppendLine(b []byte, r wire.Reader) []byte {
	b = format.appendObject(b, r)
	return append(b, '\n')
}

func (format *JSONFormat) appendObject(b []byte, r wire.Reader) []byte {
	b = append(b, '{')
	more := r.Next()
	for i := range format.fields {
		f := &format.fields[i]
		isPresent := more && r.Tag == f.tag
		if !isPresent && !f.isList && f.zero == "" {
			continue
		}
		b = appendComma(b)
		b = append(b, f.key...)
		switch {
		case f.isList:
			b = append(b, '[')
			for more && r.Tag == f.tag {
				b = appendComma(b)
				b = f.appendValue(b, r)
				more = r.Next()
			}
			b = append(b, ']')
		case isPresent:
			b = f.appendValue(b, r)
			more = r.Next()
		default:
			b = append(b, f.zero...)
		}
	}
	return append(b, '}')
}

// appendComma appends a comma, unless an object or an array has just begun.
func appendComma(b []byte) []byte {
	if last := b[len(b)-1]; last == '{' || last == '[' {
		return b
	}
	return append(b, ',')
}

func appendBool(b []byte, r wire.Reader) []byte { return strconv.AppendBool(b, r.Number != 0) }

func appendInt64(b []byte, r wire.Reader) []byte {
	b = append(b, '"')
	b = strconv.AppendInt(b, int64(r.Number), 10)
	return append(b, '"')
}

func appendString(b []byte, r wire.Reader) []byte { return appendQuoted(b, r.Text()) }

func appendQuoted(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // the error says that bytes which are not UTF-8 were replaced
	return b
}

func appendEnum(b []byte, values protoreflect.EnumValueDescriptors, number uint64) []byte {
	value := values.ByNumber(protoreflect.EnumNumber(number))
	if value == nil {
		return strconv.AppendInt(b, int64(number), 10)
	}
	return appendQuoted(b, string(value.Name()))
}

// appendDuration appends seconds with 0, 3, 6 or 9 decimals.
func appendDuration(b []byte, r wire.Reader) []byte {
	var seconds, nanos int64
	for m := r.Message(); m.Next(); {
		switch m.Tag {
		case field.DurationSeconds:
			seconds = int64(m.Number)
		case field.DurationNanos:
			nanos = int64(m.Number)
		}
	}
	b = append(b, '"')
	if seconds < 0 || nanos < 0 {
		b = append(b, '-')
		seconds = -seconds
		nanos = -nanos
	}
	b = strconv.AppendInt(b, seconds, 10)
	if nanos > 0 {
		// Adding 1e9 gives the decimals their leading zeros, and a 1 for the point to replace.
		point := len(b)
		b = strconv.AppendInt(b, 1e9+nanos, 10)
		b[point] = '.'
		b = bytes.TrimSuffix(b, []byte("000"))
		b = bytes.TrimSuffix(b, []byte("000"))
	}
	return append(b, `s"`...)
}
