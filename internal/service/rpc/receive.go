package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/rlsd/rlsd/internal/service/bounds"
)

const (
	// MaxMessageSize bounds a gRPC message or an HTTP body.
	MaxMessageSize = 4 << 20
	// messageGrowth is how many times a message is in memory: in pieces, joined, and as strings.
	messageGrowth = 3
	// minGrowth is the least by which the buffer of a message of unknown size grows.
	minGrowth = 512
)

// stream is what gRPC's ServerTransportStream can do beyond that interface. gRPC offers no other
// way to learn a message's size before all of it is in memory. Every test that makes a gRPC call
// fails if a new version takes these methods away.
type stream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
}

// prefix comes before a gRPC message: a byte that says whether it is compressed, and its size.
type prefix [5]byte

var prefixes = sync.Pool{New: func() any { return new(prefix) }}

// receive reads the one message of a gRPC call, if there is room for it.
func receive(ctx context.Context, claim *bounds.Claim) (mem.Buffer, error) {
	s, ok := grpc.ServerTransportStreamFromContext(ctx).(stream)
	if !ok {
		return nil, status.Error(codes.Internal, "this version of gRPC does not let rlsd read a message")
	}
	p := prefixes.Get().(*prefix)
	defer prefixes.Put(p)
	if err := s.ReadMessageHeader(p[:]); err != nil {
		return nil, readFailure(err)
	}
	isCompressed := p[0] != 0
	size := binary.BigEndian.Uint32(p[1:])
	if size > MaxMessageSize {
		return nil, tooLarge(ctx, "message")
	}
	if err := claim.Expect(int(size) * messageGrowth); err != nil {
		return nil, err
	}

	pieces, err := s.Read(int(size))
	if err != nil {
		return nil, readFailure(err)
	}
	defer pieces.Free()
	if err := s.ReadMessageHeader(p[:]); !errors.Is(err, io.EOF) {
		return nil, readFailure(err)
	}
	if isCompressed {
		return decompress(ctx, claim, s.RecvCompress(), pieces)
	}
	return pieces.MaterializeToBuffer(mem.DefaultBufferPool()), nil
}

// readFailure returns the error for a call that has ended, or else has not exactly one message.
func readFailure(err error) error {
	if _, isStatus := status.FromError(err); isStatus && err != nil {
		return err
	}
	return status.Error(codes.Internal, "the call does not have exactly one whole message")
}

func decompress(ctx context.Context, claim *bounds.Claim, name string, pieces mem.BufferSlice) (mem.Buffer, error) {
	compressor := encoding.GetCompressor(name)
	if compressor == nil {
		return nil, status.Error(codes.Internal, "the message is compressed, and grpc-encoding does not say how")
	}
	// gRPC would compress the reply too, into memory that no claim counts.
	if err := grpc.SetSendCompressor(ctx, encoding.Identity); err != nil {
		return nil, err
	}
	compressed := pieces.Reader()
	defer compressed.Close()
	plain, err := compressor.Decompress(compressed)
	if err != nil {
		return nil, ErrMalformed
	}
	message, err := readAll(claim, io.LimitReader(plain, MaxMessageSize+1), minGrowth)
	if _, isStatus := status.FromError(err); !isStatus {
		return nil, ErrMalformed
	}
	if len(message) > MaxMessageSize {
		return nil, tooLarge(ctx, "message")
	}
	return mem.SliceBuffer(message), err
}

// readAll reads a message whose size is not certain, for as long as there is room for it. Its
// buffer starts with firstSize bytes.
func readAll(claim *bounds.Claim, r io.Reader, firstSize int) ([]byte, error) {
	var message []byte
	more := firstSize
	for {
		if len(message) == cap(message) {
			if err := claim.Add(more * messageGrowth); err != nil {
				return nil, err
			}
			message = append(make([]byte, 0, len(message)+more), message...)
			more = max(cap(message)/2, minGrowth)
		}
		n, err := r.Read(message[len(message):cap(message)])
		message = message[:len(message)+n]
		if errors.Is(err, io.EOF) {
			return message, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func tooLarge(ctx context.Context, what string) error {
	bounds.Report(ctx, bounds.MessageSize)
	return status.Errorf(codes.ResourceExhausted, "the %s is over %d MiB", what, MaxMessageSize>>20)
}
