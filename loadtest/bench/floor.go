package main

import (
	"context"
	"encoding/hex"
	"net"
	"os"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/rlsd/rlsd/internal/heap"
	"github.com/rlsd/rlsd/internal/service"
	"github.com/rlsd/rlsd/internal/testenv"
)

// sampleReply returns the encoded answer to one call like a trial's.
func (b *bench) sampleReply(t *trial) []byte {
	_, call, err := t.config.Request.Messages()
	b.must(err)
	conn, err := grpc.NewClient(t.config.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	b.must(err)
	defer conn.Close()
	response, err := rlsv3.NewRateLimitServiceClient(conn).ShouldRateLimit(context.Background(), call)
	b.must(err)
	reply, err := proto.Marshal(response)
	b.must(err)
	return reply
}

// startFloor runs this program again, so that the floor's CPU is its own.
func (b *bench) startFloor(reply []byte) *server {
	self, err := os.Executable()
	b.must(err)
	addr := testenv.FreeAddr(b)
	return &server{name: "floor", grpc: addr, process: testenv.Start(b, testenv.Command{
		Path: self, Args: []string{"floor", addr, hex.EncodeToString(reply)}, Ready: testenv.Listening(addr),
	})}
}

// floorServer is the command that startFloor runs.
type floorServer struct {
	Addr  string `arg:""`
	Reply string `arg:"" help:"An encoded RateLimitResponse, in hex."`
}

func (f *floorServer) Run() error {
	stopTuning := heap.Tune(zap.NewNop())
	defer stopTuning()
	reply, err := hex.DecodeString(f.Reply)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", f.Addr)
	if err != nil {
		return err
	}
	return service.NewFloor(reply, zap.NewNop()).Serve(listener)
}
