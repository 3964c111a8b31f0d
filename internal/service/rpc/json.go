package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// MarshalJSON returns m as one line, without the spaces that protojson varies from build to build.
func MarshalJSON(options protojson.MarshalOptions, m proto.Message) ([]byte, error) {
	spaced, err := options.Marshal(m)
	if err != nil {
		return nil, err
	}
	var line bytes.Buffer
	line.Grow(len(spaced) + 1)
	err = json.Compact(&line, spaced)
	return append(line.Bytes(), '\n'), err
}

// unmarshalJSON is protojson.Unmarshal with errors that start with the field at fault.
func unmarshalJSON(text []byte, into proto.Message) error {
	err := protojson.Unmarshal(text, into)
	if err == nil {
		return nil
	}
	members, notAnObject := membersOf(text)
	if notAnObject != nil {
		return notAnObject
	}
	// protojson gives only a position, so find the member that fails on its own.
	fields := into.ProtoReflect().Descriptor().Fields()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if fieldNamed(fields, name) == nil {
			return notAField(name, fields)
		}
		if err := protojson.Unmarshal(fmt.Appendf(nil, "{%q:%s}", name, members[name]), into); err != nil {
			return fmt.Errorf("%s: %s", name, causeOf(err))
		}
	}
	return errors.New(causeOf(err))
}

// membersOf returns the members of a JSON object, or says why text is not one.
func membersOf(text []byte) (map[string]json.RawMessage, error) {
	var members map[string]json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &members)); ok {
		return nil, fmt.Errorf("the body is not JSON: %w, at byte %d", syntax, syntax.Offset)
	}
	if members == nil {
		return nil, errors.New("the body is not a JSON object")
	}
	return members, nil
}

// fieldNamed returns the field with a name in snake_case or camelCase, or nil.
func fieldNamed(fields protoreflect.FieldDescriptors, name string) protoreflect.FieldDescriptor {
	if field := fields.ByTextName(name); field != nil {
		return field
	}
	return fields.ByJSONName(name)
}

func notAField(name string, fields protoreflect.FieldDescriptors) error {
	return fmt.Errorf("%.100s: is not a field; want %s", name, nameList(fields))
}

var protojsonPreamble = regexp.MustCompile(`^proto:.(syntax error )?\(line \d+:\d+\): `)

func causeOf(err error) string {
	return fmt.Sprintf("%.200s", protojsonPreamble.ReplaceAllString(err.Error(), ""))
}

// descriptorList is a message's fields or an enum's values.
type descriptorList[D protoreflect.Descriptor] interface {
	Len() int
	Get(int) D
}

func nameList[D protoreflect.Descriptor](list descriptorList[D]) string {
	names := make([]string, list.Len())
	for i := range names {
		names[i] = string(list.Get(i).Name())
	}
	return "one of " + strings.Join(names, ", ")
}
