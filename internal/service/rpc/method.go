// Package rpc is what the protocols under service share: gRPC methods that read and write the
// wire format themselves, JSON over HTTP, and the summary of a decision.
package rpc

import (
	"context"
	"runtime/debug"
	"sync"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rlsd/rlsd/internal/service/bounds"
	"github.com/rlsd/rlsd/internal/wire"
)

const (
	// MaxPooled is the maxPooled for a method whose calls have one request each.
	MaxPooled = 128 << 10
	// maxPinned is the bytes of messages after which a pooled call is dropped. The parts of
	// its slices that later requests did not overwrite may still point into any of them.
	maxPinned = 4 << 20
)

// Exchange is the working memory of one request and its reply. It is used for call after call.
type Exchange interface {
	// Decode reads a request in place of the last one, and returns its [Footprint].
	Decode(r wire.Reader) (footprint int)
	// Answer decides the request and appends the encoded reply to out.
	Answer(ctx context.Context, out []byte) ([]byte, error)
}

// Footprint estimates the bytes that it takes to decide a request, apart from its strings. Each of
// its checks and descriptors is a question, which may come to have a counter and a status.
func Footprint(questions, entries int) int { return questions<<10 + entries*64 }

// Method is a gRPC method that reads and writes the wire format itself. Generated code would
// allocate for every field, and would fail a call for one byte that is not UTF-8. Envoy passes
// such bytes on from any header, and lets a request through if its call fails.
type Method struct {
	name      string
	maxPooled int
	calls     sync.Pool
	replies   sync.Pool
}

// NewMethod returns a method that answers with exchanges from newExchange. An exchange keeps the
// memory of its largest request, so it is dropped if a message and its footprint are over maxPooled.
func NewMethod(name string, maxPooled int, newExchange func() Exchange) *Method {
	m := &Method{name: name, maxPooled: maxPooled}
	m.calls.New = func() any { return &call{exchange: newExchange()} }
	m.replies.New = func() any { return newReply(&m.replies) }
	return m
}

// call is an exchange and what it has read.
type call struct {
	exchange Exchange
	source   wire.Source
	Usage
}

// Usage is the memory that a pooled exchange has come to keep.
type Usage struct {
	// size and footprint are those of the latest message, and pinned is the size of them all.
	size, footprint, pinned int
}

// Record notes that the exchange has decoded a message of size bytes.
func (u *Usage) Record(size, footprint int) {
	u.size = size
	u.footprint = footprint
	u.pinned += size
}

// FitsPool reports whether the exchange is small enough to be used again.
func (u *Usage) FitsPool(maxPooled int) bool {
	return u.size+u.footprint <= maxPooled && u.pinned <= maxPinned
}

// Register adds a generated service to a server that has the [Codec], with methods in place of the
// generated ones.
func Register(server *grpc.Server, service grpc.ServiceDesc, abandoned *Abandoned, log *zap.Logger, methods ...*Method) {
	service.Methods = nil
	for _, m := range methods {
		// A stream that streams in neither direction is a unary method whose handler sends the reply.
		service.Streams = append(service.Streams, grpc.StreamDesc{StreamName: m.name, Handler: m.handler(abandoned, log)})
	}
	server.RegisterService(&service, nil)
}

// handler returns m as a gRPC handler, in which a panic fails one call.
func (m *Method) handler(abandoned *Abandoned, log *zap.Logger) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				log.Error("a call panicked", zap.Any("cause", cause), zap.ByteString("stack", debug.Stack()))
				err = status.Error(codes.Internal, "internal error")
			}
		}()
		ctx := stream.Context()
		r, err := m.serve(ctx)
		abandoned.observe(ctx)
		if err != nil {
			return err
		}
		return r.send(stream)
	}
}

// serve receives the request of the gRPC call that ctx belongs to, and returns its reply.
func (m *Method) serve(ctx context.Context) (*reply, error) {
	claim := bounds.NewClaim(ctx)
	defer claim.Release()
	message, err := receive(ctx, &claim)
	if err != nil {
		return nil, err
	}
	c, err := m.decode(message.ReadOnlyData())
	message.Free()
	if err != nil {
		return nil, err
	}
	if err := claim.Add(c.footprint); err != nil {
		return nil, err
	}

	r := m.replies.Get().(*reply)
	r.encoded, err = m.answer(ctx, c, r.encoded)
	if err != nil {
		r.free()
		return nil, err
	}
	r.claim = bounds.ClaimReply(ctx, cap(r.encoded))
	return r, nil
}

// Invoke answers an encoded request as a gRPC call would, with no network.
func (m *Method) Invoke(ctx context.Context, message, out []byte) ([]byte, error) {
	c, err := m.decode(message)
	if err != nil {
		return out, err
	}
	return m.answer(ctx, c, out)
}

// decode reads message into a pooled call, which does not refer to message afterwards.
func (m *Method) decode(message []byte) (*call, error) {
	c := m.calls.Get().(*call)
	footprint := c.exchange.Decode(c.source.Read(message))
	c.Record(len(message), footprint)
	if err := c.source.Close(); err != nil {
		return nil, ErrMalformed
	}
	return c, nil
}

// answer appends c's reply to out, and gives c back to the pool.
func (m *Method) answer(ctx context.Context, c *call, out []byte) ([]byte, error) {
	out, err := c.exchange.Answer(ctx, out)
	if c.FitsPool(m.maxPooled) {
		m.calls.Put(c)
	}
	return out, err
}
