package main

import (
	_ "embed"
	"strings"

	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/loadtest/load"
)

//go:embed envoy.yaml
var envoyConfig string

// behindEnvoy sends HTTP requests to a real Envoy, which asks the server about each.
func (b *bench) behindEnvoy() {
	c := contest{store: standalone, request: oneLimit, rate: 1000, goals: []goal{
		{metric: cpu, exact: anyLess, tolerant: anyLess},
		{metric: envoyCPU, exact: anyLess, tolerant: anyLess},
		{metric: p50, exact: anyLess, tolerant: anyLess},
	}}
	e := c.enter(b)
	for _, t := range e.trials() {
		t.envoy = b.startEnvoy(t.server)
		t.config.Addr = t.envoy.Addr
		t.config.Request = load.Request{Interface: load.Proxy, Attributes: "x-user={key}"}
		t.config.InFlight = 32
		t.config.PIDs = append(t.config.PIDs, t.envoy.PID())
	}
	c.measure(b, e)

	// A request that Envoy passed on without asking would look like one that was admitted.
	for _, t := range e.trials() {
		asked := t.envoy.Stat("cluster.upstream.ratelimit.ok")
		passed := t.envoy.Stat("cluster.upstream.upstream_rq_total")
		if asked != passed {
			b.Errorf("%s: Envoy passed %d requests on, and asked about %d", t.name, passed, asked)
		}
	}
}

func (b *bench) startEnvoy(s *server) *testenv.EnvoyProxy {
	addr := testenv.FreeAddr(b)
	ports := strings.NewReplacer(
		"PUBLIC_PORT", testenv.Port(addr),
		"UPSTREAM_PORT", testenv.Port(testenv.FreeAddr(b)),
		"LIMITER_PORT", testenv.Port(s.grpc),
	)
	return testenv.EnvoyWith(b, addr, ports.Replace(envoyConfig))
}
