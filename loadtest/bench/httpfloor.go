package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/rlsd/rlsd/internal/heap"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/loadtest/load"
)

// httpFloor compares POST /v1/check in memory with a bare net/http handler, which reads the body
// and sends one of rlsd's replies, headers included.
func (b *bench) httpFloor() {
	small := fixedWindow(load.HTTP)
	large := small
	for i := range 29 {
		large.Attributes += fmt.Sprintf(",attribute_%02d=a value of some length", i)
	}
	for _, c := range []struct {
		name    string
		request load.Request
	}{
		{name: "1 attribute", request: small},
		{name: "30 attributes", request: large},
	} {
		rlsd := b.newTrial(c.name, b.startRLSD(memory), c.request)
		floor := b.newTrial("floor", b.startHTTPFloor(b.sampleHTTPReply(rlsd)), c.request)
		b.measure(rlsd, floor)
		b.compare(cpu, rlsd, floor, within(1.3))
	}
}

// sampleHTTPReply returns the answer to one call like a trial's.
func (b *bench) sampleHTTPReply(t *trial) (http.Header, []byte) {
	check, _, err := t.config.Request.Messages()
	b.must(err)
	request, err := protojson.Marshal(check)
	b.must(err)
	response, err := http.Post("http://"+t.config.Addr+"/v1/check", "application/json", bytes.NewReader(request))
	b.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	b.must(err)

	// net/http adds these two itself.
	response.Header.Del("Date")
	response.Header.Del("Content-Length")
	return response.Header, body
}

// startHTTPFloor runs this program again, so that the floor's CPU is its own.
func (b *bench) startHTTPFloor(header http.Header, body []byte) *server {
	self, err := os.Executable()
	b.must(err)
	addr := testenv.FreeAddr(b)
	args := []string{"http-floor", addr, string(body)}
	for name := range header {
		args = append(args, name+":"+header.Get(name))
	}
	process := testenv.Start(b, testenv.Command{Path: self, Args: args, Ready: testenv.Listening(addr)})
	return &server{name: "floor", http: addr, process: process}
}

// httpFloorServer is the command that startHTTPFloor runs.
type httpFloorServer struct {
	Addr    string   `arg:""`
	Body    string   `arg:""`
	Headers []string `arg:"" help:"Each is NAME:VALUE."`
}

func (f *httpFloorServer) Run() error {
	stopTuning := heap.Tune(zap.NewNop())
	defer stopTuning()
	header := http.Header{}
	for _, text := range f.Headers {
		name, value, _ := strings.Cut(text, ":")
		header.Set(name, value)
	}
	body := []byte(f.Body)
	return http.ListenAndServe(f.Addr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		maps.Copy(w.Header(), header)
		_, _ = w.Write(body) // an error means that nobody is listening
	}))
}
