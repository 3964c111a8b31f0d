package check

import (
	"net/http"
	"time"

	"github.com/rlsd/rlsd/internal/headers"
)

// headerSetter does what [headers.Styles.Set] does with two allocations in all, where that makes
// three for each header. The zero value is ready, and is used for call after call.
type headerSetter struct {
	// canonical has each name so far, as net/http spells it.
	canonical map[string]string
	scratch   []byte
	// values has those of all the pending headers in a row.
	values  []byte
	pending []pendingHeader
}

// pendingHeader is a name, and the place of its value in values.
type pendingHeader struct {
	name       string
	start, end int
}

func (s *headerSetter) set(h http.Header, styles *headers.Styles, summary *headers.Summary) {
	s.values = s.values[:0]
	s.pending = s.pending[:0]
	s.scratch = styles.Write(s.scratch, summary, time.Now(), s.add)

	values := string(s.values)
	lists := make([]string, len(s.pending))
	for i, header := range s.pending {
		lists[i] = values[header.start:header.end]
		h[header.name] = lists[i : i+1 : i+1]
	}
}

func (s *headerSetter) add(name string, value []byte) {
	start := len(s.values)
	s.values = append(s.values, value...)
	s.pending = append(s.pending, pendingHeader{name: s.canonicalName(name), start: start, end: len(s.values)})
}

func (s *headerSetter) canonicalName(name string) string {
	if s.canonical == nil {
		s.canonical = map[string]string{}
	}
	canonical, ok := s.canonical[name]
	if !ok {
		canonical = http.CanonicalHeaderKey(name)
		s.canonical[name] = canonical
	}
	return canonical
}
