package routing

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/socket"
)

// Mode is the kind of Redis deployment.
type Mode string

// The modes, as Redis itself names them.
const (
	Standalone Mode = "standalone"
	Sentinel   Mode = "sentinel"
	Cluster    Mode = "cluster"
)

// Connection says where Redis is and how to log in.
type Connection struct {
	// URL is in go-redis's form for the Mode. Only its addresses, database and credentials
	// count: timeouts, retries and pools are not the user's to set.
	URL  string
	Mode Mode
	// Timeout bounds the wait for an answer. A node that takes longer has failed.
	Timeout time.Duration

	// Username and PasswordFile, if set, take the place of the URL's credentials for the
	// servers that hold data. The file is read for every new connection.
	Username, PasswordFile string
	// TLS, if set, completes the configuration for a rediss:// URL before each reconnection.
	TLS func(*tls.Config)
}

// minDialTimeout leaves a handshake, which is several round trips, the time that it needs.
const minDialTimeout = 500 * time.Millisecond

// startWait bounds each wait for Redis while a router starts, however long the Timeout is.
const startWait = time.Second

const byteOrderMark = "\ufeff"

// dialer makes clients that never retry.
type dialer struct {
	connection Connection
	// seeds are the addresses in the URL. Behind Sentinel, the group's name is the only one.
	seeds []string
	// base has the network, database, credentials and TLS of the servers that hold data.
	base goredis.Options
	// failover is nil except behind Sentinel.
	failover *goredis.FailoverOptions
}

func newDialer(c Connection) (*dialer, error) {
	if c.Timeout <= 0 {
		return nil, fmt.Errorf("--redis-timeout is %v, want more than 0", c.Timeout)
	}
	d := &dialer{connection: c}
	// The parsers' errors quote the URL, password and all, so they are not passed on.
	if !d.parseURL() || mayHaveCutPassword(c.URL) {
		return nil, fmt.Errorf("--redis is not a URL for --redis-mode %s: want %s, or rediss:// for TLS, "+
			"with any punctuation in the password percent-encoded", c.Mode, urlForm(c.Mode))
	}
	if c.TLS != nil && d.base.TLSConfig == nil {
		return nil, errors.New("TLS files for Redis are given, but --redis does not start with rediss://")
	}
	d.base.Username = cmp.Or(c.Username, d.base.Username)
	if c.PasswordFile != "" {
		d.base.CredentialsProviderContext = d.credentials
		if _, _, err := d.credentials(context.Background()); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func urlForm(mode Mode) string {
	switch mode {
	case Cluster:
		return "redis://[USER:PASSWORD@]HOST:PORT[?addr=HOST:PORT&addr=...]"
	case Sentinel:
		return "redis://SENTINEL:PORT?master_name=NAME[&addr=SENTINEL:PORT&password=PASSWORD]"
	case Standalone:
	}
	return "redis://[USER:PASSWORD@]HOST:PORT[/DB] or unix://PATH"
}

// mayHaveCutPassword reports whether a URL looks as if a # or / had ended its password early.
func mayHaveCutPassword(raw string) bool {
	u, err := url.Parse(raw)
	if err != nil || u.Fragment != "" {
		return true
	}
	return u.Scheme != "unix" && strings.Contains(u.Path, "@")
}

// parseURL sets the dialer's seeds, base and failover. It reports whether the URL suits the mode.
func (d *dialer) parseURL() bool {
	raw := d.connection.URL
	switch d.connection.Mode {
	case Cluster:
		o, err := goredis.ParseClusterURL(raw)
		if err != nil {
			return false
		}
		d.seeds = o.Addrs
		d.base = goredis.Options{Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig}
	case Sentinel:
		o, err := goredis.ParseFailoverURL(raw)
		if err != nil || o.MasterName == "" {
			return false
		}
		d.failover = o
		d.seeds = []string{o.MasterName}
		d.base = goredis.Options{Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig, DB: o.DB}
	case Standalone:
		o, err := goredis.ParseURL(raw)
		if err != nil {
			return false
		}
		d.seeds = []string{o.Addr}
		d.base = goredis.Options{Network: o.Network, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig, DB: o.DB}
	}
	return true
}

func (d *dialer) credentials(context.Context) (username, password string, err error) {
	text, err := os.ReadFile(d.connection.PasswordFile)
	if err != nil {
		return "", "", fmt.Errorf("--redis-password-file: %w", err)
	}
	password = strings.TrimPrefix(string(text), byteOrderMark)
	password = strings.TrimRight(password, "\r\n")
	return d.base.Username, password, nil
}

func (d *dialer) serverOptions(addr string) *goredis.Options {
	o := d.base
	o.Addr = addr
	o.MaxRetries = -1       // none
	o.DialerRetries = 1     // one attempt in all
	o.PipelinePoolSize = -1 // pipelines use the main pool
	o.PoolSize = 8
	o.ReadTimeout = d.connection.Timeout
	o.WriteTimeout = d.connection.Timeout
	o.DialTimeout = max(d.connection.Timeout, minDialTimeout)
	o.Protocol = 2 // RESP3 polls the socket for push messages at every flush
	o.DisableIdentity = true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if d.connection.TLS != nil {
		o.TLSConfig = o.TLSConfig.Clone()
		d.connection.TLS(o.TLSConfig)
	}
	o.Dialer = quietly(goredis.NewDialer(&o))
	return &o
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

func quietly(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return socket.Quiet(conn), nil
	}
}

// client returns a client, not yet connected, for the node at addr.
func (d *dialer) client(addr string) *goredis.Client {
	o := d.serverOptions(addr)
	if d.failover == nil {
		return goredis.NewClient(o)
	}
	return goredis.NewFailoverClient(&goredis.FailoverOptions{
		MasterName:       d.failover.MasterName,
		SentinelAddrs:    slices.Clone(d.failover.SentinelAddrs), // go-redis reorders them
		SentinelUsername: d.failover.SentinelUsername,
		SentinelPassword: d.failover.SentinelPassword,

		Username:                   o.Username,
		Password:                   o.Password,
		CredentialsProviderContext: o.CredentialsProviderContext,
		DB:                         o.DB,
		TLSConfig:                  o.TLSConfig,
		Dialer:                     o.Dialer,
		Protocol:                   o.Protocol,
		DisableIdentity:            o.DisableIdentity,
		MaxRetries:                 o.MaxRetries,
		DialerRetries:              o.DialerRetries,
		PipelinePoolSize:           o.PipelinePoolSize,
		PoolSize:                   o.PoolSize,
		ReadTimeout:                o.ReadTimeout,
		WriteTimeout:               o.WriteTimeout,
		DialTimeout:                o.DialTimeout,
	})
}

// check asks the first address what it is. Silence is not an error: Redis may come later.
func (d *dialer) check(ctx context.Context) error {
	o := d.serverOptions(d.seeds[0])
	if d.failover != nil {
		o.Addr = d.failover.SentinelAddrs[0]
		o.DB = 0
		o.Username = d.failover.SentinelUsername
		o.Password = d.failover.SentinelPassword
		o.CredentialsProviderContext = nil
	}
	o.ContextTimeoutEnabled = true
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	client := goredis.NewClient(o)
	defer client.Close()
	hello := goredis.NewMapStringInterfaceCmd(ctx, "HELLO", 2)
	if err := client.Process(ctx, hello); goredis.IsAuthError(err) {
		return d.explain(err)
	}
	if mode, ok := hello.Val()["mode"].(string); ok && Mode(mode) != d.connection.Mode {
		return fmt.Errorf("--redis-mode is %s, but the Redis at %s needs --redis-mode %s", d.connection.Mode, o.Addr, mode)
	}
	return nil
}

// explain adds the likely setting to an error that a wrong one causes.
func (d *dialer) explain(err error) error {
	if err == nil {
		return nil
	}
	_, moved := goredis.IsMovedError(err)
	onlyAClusterSays := moved || mentions(err, "CROSSSLOT")
	switch {
	case goredis.IsAuthError(err) || mentions(err, "AUTH"):
		// A server that does not know a command quotes its arguments, so the text is left out.
		return errors.New("the Redis password or user name is missing or wrong: check --redis and --redis-password-file")
	case d.connection.Mode != Cluster && onlyAClusterSays:
		return fmt.Errorf("%w (this is a cluster: use --redis-mode cluster)", err)
	case mentions(err, "cluster support disabled", "unknown command"):
		return fmt.Errorf("the server lacks a command that --redis-mode %s needs: is that its mode?", d.connection.Mode)
	}
	return err
}

// LogTo sends go-redis's own messages, which are process-wide and repeat what a router
// reports, to log at the debug level.
func LogTo(log *zap.Logger) { goredis.SetLogger(libraryLog{log: log}) }

type libraryLog struct{ log *zap.Logger }

func (l libraryLog) Printf(_ context.Context, format string, args ...any) {
	l.log.Debug("go-redis", zap.String("message", fmt.Sprintf(format, args...)))
}
