// Package fleet runs several replicas of rlsd on one Redis, and asks them as their callers would.
package fleet

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	rlsdv1 "github.com/rlsd/rlsd/api/rlsd/v1"
	"github.com/rlsd/rlsd/internal/admin"
	"github.com/rlsd/rlsd/internal/testenv"
)

// Domain is the domain of a fleet's limits.
const Domain = "api"

// callTimeout is long, so that every caller learns what became of its call.
const callTimeout = time.Minute

// Replica is one rlsd. Its methods may be called from any goroutine.
type Replica struct {
	*testenv.RLSDServer
	t      testenv.TB
	client rlsdv1.RateLimiterClient
}

// Start runs size replicas with these items of `limits:` and these flags.
func Start(t testenv.TB, size int, limits string, args ...string) []*Replica {
	t.Helper()
	file := testenv.WriteFile(t, "limits.yaml", "domain: "+Domain+"\nlimits:\n"+limits)
	var replicas []*Replica
	for range size {
		server := testenv.RLSD(t, file, append([]string{"--log-refusals", "0"}, args...)...)
		conn, err := grpc.NewClient(server.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			t.Fatalf("%v", err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		replicas = append(replicas, &Replica{RLSDServer: server, t: t, client: rlsdv1.NewRateLimiterClient(conn)})
	}
	return replicas
}

// Take asks for one request. A call that fails is an error of the test, and gets a nil answer.
func (r *Replica) Take(attributes map[string]string) *rlsdv1.CheckResponse {
	answer, err := r.TakeWithin(callTimeout, attributes)
	if err != nil {
		r.t.Errorf("a take for %v: %v", attributes, err)
	}
	return answer
}

// TakeWithin asks for one request, with a deadline.
func (r *Replica) TakeWithin(timeout time.Duration, attributes map[string]string) (*rlsdv1.CheckResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return r.client.Check(ctx, &rlsdv1.CheckRequest{Domain: Domain, Attributes: attributes})
}

// Usage reads from Redis the first counter that applies to the attributes.
func (r *Replica) Usage(attributes map[string]string) (admin.LimitUsage, error) {
	var usage admin.Usage
	subject := admin.Subject{Domain: Domain, Attributes: attributes}
	if err := (admin.Client{Addr: r.Admin}).Call(context.Background(), "POST /api/usage", subject, &usage); err != nil {
		return admin.LimitUsage{}, err
	}
	return usage.Limits[0], nil
}
