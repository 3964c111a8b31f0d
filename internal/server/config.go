package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap/zapcore"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/headers"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/service/bounds"
	"github.com/rlsd/rlsd/internal/telemetry"
)

// Config is every setting of a server. Start from [DefaultConfig].
//
// A field's tags make it a flag of `rlsd serve`, and are the one place that states its default.
// A field tagged `kong:"-"` has no flag, and is off while it is zero. Errors call a setting by
// the name of its flag.
type Config struct {
	Limits  Limits  `embed:"" group:"Limits"`
	Answers Answers `embed:"" group:"Limits"`
	Signals Signals `embed:"" group:"Limits"`
	XDS     XDS     `embed:"" group:"Limits from xDS"`
	Redis   Redis   `embed:"" group:"Store"`
	Store   Store   `embed:"" group:"Store"`
	Ports   Ports   `embed:"" group:"Ports"`
	TLS     TLS     `embed:"" group:"Ports"`
	Traffic Traffic `embed:"" group:"Ports"`
	Log     Log     `embed:"" group:"Logs"`

	Health   Health                   `kong:"-"`
	Tracing  telemetry.TracingOptions `kong:"-"`
	Exporter *Exporter                `kong:"-"`
	// RLConfig makes the handler of /rlconfig on the admin port. policy returns the limits in
	// force, or nil.
	RLConfig func(policy func() *descriptors.Policy) http.Handler `kong:"-"`
}

// DefaultConfig returns the default of every setting. It lacks only a source of limits.
func DefaultConfig() Config {
	var config Config
	if err := kong.ApplyDefaults(&config); err != nil {
		panic(err) // a tag in this file is malformed
	}
	return config
}

// CheckSource returns an error unless the limits come from exactly one place.
func (c *Config) CheckSource() error {
	fromFiles := c.Limits.Path != ""
	fromXDS := c.XDS.Addr != ""
	if fromFiles == fromXDS {
		return errors.New("give either --limits or --xds")
	}
	return nil
}

// Limits says where the limit files are and how limits are read.
type Limits struct {
	Path  string          `name:"limits" placeholder:"PATH" help:"A limit file, or a directory of them. Reloaded when it changes, and on SIGHUP."`
	Scale limitfile.Scale `name:"limits-scale" default:"1" help:"Multiplies the bounds on the size of limits, which suit 512 MiB of memory."`

	// EveryFile reads all files under Path, whatever their extension. DotFiles includes those
	// whose names start with a dot.
	EveryFile bool `kong:"-"`
	DotFiles  bool `kong:"-"`
	// MergeDomains lets several files or xDS resources add to one domain.
	MergeDomains bool `kong:"-"`
	// Optional lets the server start, and be ready, before any limits have loaded.
	Optional bool `kong:"-"`
}

// Answers says how requests are counted and what callers are told.
type Answers struct {
	Accounting limitfile.Accounting `enum:"fair,reference" default:"fair" help:"Whether the descriptors tree spares refused requests (fair) or counts them (reference)."`
	Tolerance  algorithms.Tolerance `placeholder:"PERCENT" help:"Let limits be passed by this much, such as 5%, so that most requests need no trip to Redis. A rule's own tolerance wins."`
	Headers    headers.Styles       `default:"ratelimit" help:"The styles of rate-limit headers: any of ratelimit, ietf and legacy, with commas between, or none."`
	Shadow     bool                 `help:"Allow everything, and only report what would be refused."`

	// Quota puts every rule of the descriptors tree in quota mode.
	Quota bool `kong:"-"`
	// ReferenceReplies makes replies to Envoy those of envoyproxy/ratelimit.
	ReferenceReplies bool `kong:"-"`
	// EchoRequests puts each request from Envoy in its reply's dynamic metadata.
	EchoRequests bool `kong:"-"`
}

// Signals says where the values of signals come from.
type Signals struct {
	Prometheus string `placeholder:"URL" help:"The Prometheus that answers the queries of signals."`
}

// XDS says which xDS server sends the limits.
type XDS struct {
	Addr    string `name:"xds" placeholder:"ADDR" help:"Get the limits from this xDS server, in place of --limits."`
	Node    string `name:"xds-node" default:"default" help:"The node id to ask as."`
	TLS     bool   `name:"xds-tls" help:"Connect over TLS. Any of the files below implies it."`
	TLSCA   string `name:"xds-tls-ca" placeholder:"FILE" help:"Trust only this authority."`
	TLSCert string `name:"xds-tls-cert" placeholder:"FILE" help:"A client certificate."`
	TLSKey  string `name:"xds-tls-key" placeholder:"FILE" help:"The client certificate's key."`

	// ServerName is what the server's certificate must be valid for, in place of Addr's host.
	ServerName string `kong:"-"`
	// Metadata describes the node to the server.
	Metadata map[string]string `kong:"-"`
	// Headers are sent with every stream.
	Headers map[string]string `kong:"-"`
}

// Redis says which Redis keeps the counters.
type Redis struct {
	URL          string        `name:"redis" placeholder:"URL" help:"Keep counters in this Redis, such as redis://localhost:6379. Without it they are in memory."`
	Mode         redis.Mode    `name:"redis-mode" enum:"standalone,sentinel,cluster" default:"standalone" help:"One of ${enum}."`
	Timeout      time.Duration `name:"redis-timeout" default:"250ms" help:"The longest wait for Redis. A caller's deadline shortens it."`
	Prefix       string        `name:"redis-prefix" default:"rlsd:" help:"The start of every key."`
	Username     string        `name:"redis-username" placeholder:"NAME" help:"The ACL user, if the URL names none."`
	PasswordFile string        `name:"redis-password-file" placeholder:"FILE" help:"The password, read again for every new connection."`
	TLSCA        string        `name:"redis-tls-ca" placeholder:"FILE" help:"Trust only this authority for a rediss:// URL."`
	TLSCert      string        `name:"redis-tls-cert" placeholder:"FILE" help:"A client certificate for Redis."`
	TLSKey       string        `name:"redis-tls-key" placeholder:"FILE" help:"The client certificate's key."`

	// AdjustTLS changes the TLS configuration of each connection, after the files are applied.
	AdjustTLS func(*tls.Config) `kong:"-"`
}

// Store bounds the store, and says what happens when it fails.
type Store struct {
	OnFailure   descriptors.OnFailure `enum:"local,allow,deny,error" default:"local" help:"What decides when Redis does not: one of ${enum}."`
	MaxInFlight int                   `default:"10000" help:"The most calls that may wait at once. Others are decided as if Redis had failed."`
	MaxCounters int                   `default:"1000000" help:"The most counters kept in memory, or up to 30% more if most are banned."`
	State       string                `placeholder:"FILE|none" help:"Without Redis, keep counters, bans and overrides in this file across restarts. The default is in ~/.local/state/rlsd."`

	// StateDir returns the directory of the default State. If it is nil the default is none.
	StateDir func() (string, error) `kong:"-"`
}

// Ports says where the server listens. Port 0 picks a free one, which [Server.Addr] reports.
type Ports struct {
	GRPC           string `name:"grpc" default:"${host=127.0.0.1}:8081" help:"Address for gRPC, or unix://PATH."`
	HTTP           string `name:"http" default:"${host=127.0.0.1}:8080" help:"Address for the HTTP API, health and metrics."`
	Admin          string `default:"127.0.0.1:6070" help:"Address for the status page, the admin API and profiles."`
	AdminTokenFile string `placeholder:"FILE" help:"A token that the admin port asks for. Beyond loopback it needs one."`
	Metrics        string `placeholder:"ADDR" help:"A further address for metrics and health, never behind TLS."`
}

// TLS secures the gRPC and HTTP ports.
type TLS struct {
	Cert     string `name:"tls-cert" placeholder:"FILE" help:"Serve gRPC and HTTP over TLS with this certificate."`
	Key      string `name:"tls-key" placeholder:"FILE" help:"The certificate's key."`
	ClientCA string `name:"tls-client-ca" placeholder:"FILE" help:"Admit only clients with a certificate from this authority."`

	// ClientName is what a client's certificate must be valid for.
	ClientName string `kong:"-"`
	// GRPCOnly leaves the HTTP port plain.
	GRPCOnly bool `kong:"-"`
}

// Traffic says how much callers may take of a replica, and how they are moved to others.
type Traffic struct {
	MaxConnections int `default:"10000" help:"The most open connections, on all ports. Past it, a new one replaces the one idle for longest."`
	RequestMemory  int `default:"128" placeholder:"MIB" help:"The most memory for calls in flight, in MiB (${default}). Large requests may have half."`

	MaxConnectionAge time.Duration `placeholder:"DURATION" help:"Make gRPC clients reconnect this often, so that they spread over new replicas."`
	Drain            time.Duration `default:"5s" help:"How long to keep serving, while not ready, after SIGTERM."`

	// ConnectionAgeGrace bounds how long calls may go on after MaxConnectionAge.
	ConnectionAgeGrace time.Duration `kong:"-"`
}

// minRequestMemory, in MiB, has room for the largest request.
const minRequestMemory = 64

func (t Traffic) check() error {
	if t.MaxConnections < 1 {
		return fmt.Errorf("--max-connections is %d, want 1 or more", t.MaxConnections)
	}
	if t.RequestMemory < minRequestMemory {
		return fmt.Errorf("--request-memory is %d, want %d or more", t.RequestMemory, minRequestMemory)
	}
	return nil
}

func (t Traffic) bounds() bounds.Options {
	return bounds.Options{Connections: t.MaxConnections, Bytes: int64(t.RequestMemory) << 20}
}

// Log says what is logged, and in what form.
type Log struct {
	Level    zapcore.Level `name:"log-level" default:"info" help:"One of debug, info, warn and error."`
	Format   string        `name:"log-format" enum:"json,text" default:"json" help:"One of ${enum}."`
	Refusals uint          `name:"log-refusals" default:"20" placeholder:"N" help:"The most refusals logged in a second (${default}). 0 logs none."`
	KeyFile  string        `name:"log-key-file" placeholder:"FILE" help:"A secret that keys the digests of request values, so that they match across replicas and restarts."`

	// TimeKey and MessageKey rename those fields of a log line.
	TimeKey    string `kong:"-"`
	MessageKey string `kong:"-"`
}

// Health makes the health checks stricter.
type Health struct {
	// NeedsDomain makes the server ready only while its limits have a domain.
	NeedsDomain bool
	// NeedsRedis makes the server ready only while some Redis node answers.
	NeedsRedis bool
	// HealthcheckIsReady makes /healthcheck fail whenever /ready does.
	HealthcheckIsReady bool
}

// Exporter is a second set of metrics, kept beside the server's own.
type Exporter struct {
	// Observer is told of every decision, and Loaded of every attempt to load limits.
	Observer decision.Observer
	Loaded   func(*descriptors.Policy, error)

	// Push, if set, sends the metrics somewhere until ctx ends.
	Push func(ctx context.Context)
	// Handler, if set, makes what [PrometheusPort] serves at Addr. own is the server's metrics.
	Handler func(own prometheus.Gatherer) http.Handler
	Addr    string
}
