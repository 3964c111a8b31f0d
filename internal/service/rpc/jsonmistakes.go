package rpc

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Unsupported is for a field that the .proto has and the caller cannot read.
func (m *JSONMessage) Unsupported() {
	m.reader.fail(m.reader.decoder.StackPointer(), "field %q cannot be sent in JSON", m.Field)
}

func (j *JSONReader) failValue(raw, want string) {
	place := j.decoder.StackPointer()
	if place.Parent() == "" {
		j.fail(place, "invalid value: %.100s; want %s", raw, want)
		return
	}
	j.fail(place, "invalid value at %.100s: %.100s; want %s", place, raw, want)
}

func (j *JSONReader) failUnknown(name string, fields protoreflect.FieldDescriptors) {
	place := j.decoder.StackPointer()
	if place.Parent() == "" {
		j.fail("", "%v", notAField(name, fields))
		return
	}
	j.fail(place, "unknown field %.100q", name)
}

func (j *JSONReader) failDuplicate(place jsontext.Pointer) {
	j.fail(place.Parent(), "duplicate field %.100q", place.LastToken())
}

// failSyntax records an error of the decoder's, unless it is nil.
func (j *JSONReader) failSyntax(err error) {
	if err == nil {
		return
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		j.fail("", "%v", err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		j.failDuplicate(syntax.JSONPointer)
	default:
		j.fail(syntax.JSONPointer, "%v", syntax.Err)
	}
}

// fail records a mistake if it is the first. It starts with the outermost field of place, if any.
func (j *JSONReader) fail(place jsontext.Pointer, format string, args ...any) {
	if j.err != nil {
		return
	}
	j.err = fmt.Errorf(format, args...)
	for outermost := range place.Tokens() {
		j.err = fmt.Errorf("%.100s: %w", outermost, j.err)
		break
	}
}
