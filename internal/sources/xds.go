package sources

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/heap"
	"github.com/rlsd/rlsd/internal/limitfile"
)

const (
	configType = "type.googleapis.com/ratelimit.config.ratelimit.v3.RateLimitConfig"

	// The wait before reconnecting doubles between these bounds.
	minBackoff = 250 * time.Millisecond
	maxBackoff = 10 * time.Second
	// nackPause slows a server that answers every NACK with the same update.
	nackPause = time.Second
	// pingEvery finds a dead connection. By default a gRPC server hangs up on a client that
	// pings more often than every five minutes.
	pingEvery = 6 * time.Minute
)

// XDS is the limits that an xDS server sends over one aggregated, state-of-the-world stream.
// It is not safe for concurrent use.
type XDS struct {
	// Addr is a gRPC target, such as "host:port".
	Addr string
	// Node and Metadata tell the server who is asking.
	Node     string
	Metadata map[string]string
	// Headers go with every stream.
	Headers map[string]string
	// TLS, if set, completes the configuration of each new connection. ServerName, if set, is
	// what the server's certificate must be valid for, in place of Addr's host.
	TLS        func(*tls.Config)
	ServerName string
	limitfile.Settings
	Scale limitfile.Scale

	// accepted is the version of the last update that loaded.
	accepted string
}

// Watch calls apply with the outcome of every update, and tells the server that outcome.
// It reconnects for as long as it takes, and returns when ctx ends.
func (x *XDS) Watch(ctx context.Context, log *zap.Logger, apply func(*descriptors.Policy, error)) {
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		start := time.Now()
		err := x.follow(ctx, apply)
		if ctx.Err() != nil {
			return
		}
		if time.Since(start) > maxBackoff {
			backoff = minBackoff
		}
		log.Warn("no stream from the xDS server; the limits stay as they are", zap.String("server", x.Addr), zap.Error(err))
		pause(ctx, backoff/2+rand.N(backoff/2))
	}
}

// follow runs one stream until it fails.
func (x *XDS) follow(ctx context.Context, apply func(*descriptors.Policy, error)) error {
	conn, err := x.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx = metadata.NewOutgoingContext(ctx, metadata.New(x.Headers))
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(ctx)
	if err != nil {
		return err
	}

	// The first request names no version. A restarted server counts its versions afresh, and
	// would withhold new limits that happened to get the old number.
	node := x.node()
	request := &discoveryv3.DiscoveryRequest{Node: node, TypeUrl: configType}
	for {
		_ = stream.Send(request) // if it fails, Recv says why
		update, err := stream.Recv()
		if isTooLarge(err) { // gRPC ends the stream, so the server cannot be told
			err = x.Scale.XDSBytes().Err()
			apply(nil, err)
		}
		if err != nil {
			return err
		}
		lastNACK := request.GetErrorDetail().GetMessage()
		request = &discoveryv3.DiscoveryRequest{Node: node, TypeUrl: configType, ResponseNonce: update.GetNonce()}
		heap.Frugally(func() { err = x.load(update, lastNACK, apply) })
		if err == nil {
			x.accepted = update.GetVersionInfo()
		} else {
			request.ErrorDetail = status.New(codes.InvalidArgument, err.Error()).Proto()
		}
		if repeats(err, lastNACK) {
			pause(ctx, nackPause)
		}
		request.VersionInfo = x.accepted
	}
}

// load applies the outcome of an update, unless it is the same failure as the last.
func (x *XDS) load(update *discoveryv3.DiscoveryResponse, lastNACK string, apply func(*descriptors.Policy, error)) error {
	policy, err := loadResources(update.GetResources(), limitfile.Options{Settings: x.Settings, Scale: x.Scale})
	if !repeats(err, lastNACK) {
		apply(policy, err)
	}
	return err
}

func repeats(err error, lastNACK string) bool { return err != nil && err.Error() == lastNACK }

// isTooLarge reports whether err is gRPC's refusal of a message past the size that it was given.
func isTooLarge(err error) bool {
	return status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
}

func (x *XDS) dial() (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if x.TLS != nil {
		config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: x.ServerName}
		x.TLS(config)
		security = credentials.NewTLS(config)
	}
	return grpc.NewClient(x.Addr,
		grpc.WithTransportCredentials(security),
		grpc.WithDisableServiceConfig(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(x.Scale.XDSBytes().Most)),
	)
}

func (x *XDS) node() *corev3.Node {
	fields := map[string]*structpb.Value{}
	for key, value := range x.Metadata {
		fields[key] = structpb.NewStringValue(value)
	}
	return &corev3.Node{Id: x.Node, Metadata: &structpb.Struct{Fields: fields}}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
