package check

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	rlsdv1 "github.com/rlsd/rlsd/api/rlsd/v1"
	"github.com/rlsd/rlsd/internal/service/bounds"
	"github.com/rlsd/rlsd/internal/service/rpc"
	"github.com/rlsd/rlsd/internal/wire"
)

// ServeHTTP is POST /v1/check.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.serveJSON(w, r); err != nil {
		writeError(w, err)
	}
}

func (s *Service) serveJSON(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return status.Error(codes.Unimplemented, "use POST")
	}
	claim := bounds.NewClaim(r.Context())
	defer claim.Release()
	body, err := rpc.ReadBody(w, r, &claim)
	if err != nil {
		return err
	}

	c := s.httpCalls.Get().(*httpCall)
	err = c.answer(r.Context(), body)
	if err == nil {
		summary := rpc.Summarize(&c.exchange.batch.Decisions[0])
		s.headers.Set(w.Header(), &summary, time.Now())
		rpc.WriteJSON(w, summary.Status(), c.reply)
	}
	if c.usage.FitsPool(rpc.MaxPooled) {
		s.httpCalls.Put(c)
	}
	return err
}

// httpCall is the working memory of one check in JSON. It is used for call after call.
type httpCall struct {
	exchange exchange
	usage    rpc.Usage
	reader   rpc.JSONReader
	source   wire.Source
	// encoded is the reply as gRPC would send it, and reply is the same in JSON.
	encoded, reply []byte
}

// answer decides the CheckRequest in body, and sets c.reply.
func (c *httpCall) answer(ctx context.Context, body []byte) error {
	c.reader.Reset(body)
	c.exchange.request.decodeJSON(&c.reader)
	c.usage.Record(len(body), c.exchange.request.footprint())
	err := c.reader.Close()
	if err != nil {
		return err
	}

	c.encoded, err = c.exchange.Answer(ctx, c.encoded[:0])
	if err != nil {
		return err
	}
	// Translating the gRPC reply keeps what a reply says in one place.
	c.reply = responseFormat.AppendLine(c.reply[:0], c.source.Read(c.encoded))
	return c.source.Close()
}

var responseFormat = rpc.NewJSONFormat(new(rlsdv1.CheckResponse).ProtoReflect().Descriptor())

// JSON returns response as POST /v1/check would send it.
func JSON(response *rlsdv1.CheckResponse) ([]byte, error) {
	encoded, err := proto.Marshal(response)
	if err != nil {
		return nil, err
	}
	var source wire.Source
	line := responseFormat.AppendLine(nil, source.Read(encoded))
	return line, source.Close()
}

func writeError(w http.ResponseWriter, err error) {
	failed := status.Convert(err)
	body, _ := json.Marshal(map[string]string{ // strings always marshal
		"error":   strings.ToLower(code.Code(failed.Code()).String()),
		"message": failed.Message(),
	})
	rpc.WriteJSON(w, rpc.HTTPStatus(err), append(body, '\n'))
}
