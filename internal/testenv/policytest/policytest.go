// Package policytest spells policies and requests in a few words, for tests.
package policytest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/service/envoy"
)

// Domain is the one domain of these policies and requests.
const Domain = "d"

// Load returns the policy of a limit file that lacks only its domain. The first line of body
// that is not empty is line 1 of f.yaml.
func Load(t testing.TB, body string) *descriptors.Policy {
	t.Helper()
	return LoadWith(t, body, limitfile.Settings{})
}

// LoadWith is Load under some settings of a server.
func LoadWith(t testing.TB, body string, settings limitfile.Settings) *descriptors.Policy {
	t.Helper()
	file := limitfile.File{Name: "f.yaml", Content: []byte(strings.TrimPrefix(body, "\n") + "\ndomain: " + Domain)}
	result := limitfile.Read([]limitfile.File{file}, limitfile.Options{Settings: settings})
	if err := result.Err(); err != nil {
		t.Fatal(err)
	}
	return result.Policy
}

// Call reads a call from Envoy, such as "org=a +5 | user=b". A bar separates descriptors, "+N"
// is a hits_addend and "-" is is_negative_hits.
func Call(text string) *envoy.Call {
	call := &envoy.Call{Domain: Domain}
	for part := range strings.SplitSeq(text, "|") {
		call.Descriptors = append(call.Descriptors, descriptor(part))
	}
	return call
}

// Envoy returns the request that a [Call] stands for.
func Envoy(text string) *descriptors.Request { return Resolve(Call(text)) }

// Resolve returns the request that call stands for.
func Resolve(call *envoy.Call) *descriptors.Request {
	request := new(descriptors.Request)
	call.Resolve(request)
	return request
}

// Check reads the attributes of a take, and perhaps its cost, as in "org=a user=b +5".
func Check(text string) *descriptors.Check {
	d := descriptor(text)
	return &descriptors.Check{Domain: Domain, Attributes: d.Entries, Cost: d.HitsAddend, HasCost: d.HasHitsAddend}
}

// Native returns the request that a [Check] stands for.
func Native(text string) *descriptors.Request { return Check(text).Request() }

func descriptor(text string) envoy.Descriptor {
	var d envoy.Descriptor
	for word := range strings.FieldsSeq(text) {
		if key, value, isEntry := strings.Cut(word, "="); isEntry {
			d.Entries = append(d.Entries, descriptors.Entry{Key: key, Value: value})
		} else if cost, err := strconv.ParseInt(word, 10, 64); err == nil {
			d.HitsAddend = cost
			d.HasHitsAddend = true
		} else {
			d.Negative = true
		}
	}
	return d
}
