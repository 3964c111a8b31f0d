// Package check speaks rlsd's own Check API.
package check

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/headers"
	"github.com/rlsd/rlsd/internal/service/rpc"
	"github.com/rlsd/rlsd/internal/wire"
)

// Service answers checks by gRPC and, as an http.Handler, in JSON.
type Service struct {
	decider *decision.Decider
	headers headers.Styles
	// httpCalls is a pool of *httpCall.
	httpCalls sync.Pool
}

// New returns a service that answers with decider, and gives HTTP responses headers in styles.
func New(decider *decision.Decider, styles headers.Styles) *Service {
	s := &Service{decider: decider, headers: styles}
	s.httpCalls.New = func() any { return &httpCall{exchange: exchange{decider: decider}} }
	return s
}

// Check returns the gRPC method for one check.
func (s *Service) Check() *rpc.Method {
	return rpc.NewMethod("Check", rpc.MaxPooled, func() rpc.Exchange { return &exchange{decider: s.decider} })
}

// CheckBatch returns the gRPC method for many.
func (s *Service) CheckBatch() *rpc.Method {
	return rpc.NewMethod("CheckBatch", maxPooledBatch, func() rpc.Exchange { return &batchExchange{decider: s.decider} })
}

// exchange is the working memory of one check.
type exchange struct {
	decider *decision.Decider
	request request
	batch   decision.Batch
}

func (e *exchange) Decode(r wire.Reader) int {
	e.request.decode(r)
	return e.request.footprint()
}

func (e *exchange) Answer(ctx context.Context, out []byte) ([]byte, error) {
	check, err := e.request.validate()
	if err != nil {
		return out, err
	}
	e.batch.Reset()
	d := e.batch.Add()
	check.Resolve(&d.Request)

	e.decider.Decide(ctx, &e.batch)
	if err := failure(d); err != nil {
		return out, err
	}
	return appendResponse(out, d), nil
}

// failure returns the error with which a decided check fails, or nil if it has an answer.
func failure(d *decision.Decision) error {
	switch {
	case d.UnknownMeter != "":
		return status.Error(codes.NotFound, d.Err.Error())
	case d.Err != nil:
		return rpc.Undecided(d.Err)
	case d.BatchFull:
		return status.Error(codes.ResourceExhausted, d.TooLarge)
	case d.TooLarge != "":
		return status.Error(codes.InvalidArgument, d.TooLarge)
	case d.UnknownDomain:
		return status.Errorf(codes.NotFound, "domain: no limit file has %.100q", d.Request.Domain)
	default:
		return nil
	}
}
