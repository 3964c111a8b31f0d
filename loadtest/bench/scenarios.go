package main

import (
	"time"

	"github.com/rlsd/rlsd/loadtest/load"
)

type scenario struct {
	name string
	run  func(*bench)
}

// CPU is always that of the server plus its Redis.
var scenarios = []scenario{
	{name: "rate-1000-one", run: fixedRate(1000, oneLimit).run},
	{name: "rate-1000-three", run: fixedRate(1000, threeLimits).run},
	{name: "rate-5000-one", run: fixedRate(5000, oneLimit).run},
	{name: "rate-5000-three", run: fixedRate(5000, threeLimits).run},
	{name: "zipf-5000", run: (*bench).zipfKeys},
	{name: "far-1ms", run: func(b *bench) { b.farRedis(time.Millisecond, p50, 3) }},
	{name: "far-40ms", run: func(b *bench) { b.farRedis(40*time.Millisecond, p99, 10) }},
	{name: "envoy", run: (*bench).behindEnvoy},
	{name: "memory-1000", run: func(b *bench) { b.memoryAtRate(1000) }},
	{name: "memory-5000", run: func(b *bench) { b.memoryAtRate(5000) }},

	// From here on the server is saturated, unless a scenario says otherwise.
	{name: "redis-one", run: func(b *bench) { b.saturateRedis(oneLimit) }},
	{name: "redis-three", run: func(b *bench) { b.saturateRedis(threeLimits) }},
	{name: "cluster-one", run: func(b *bench) { b.saturateCluster(oneLimit) }},
	{name: "cluster-three", run: func(b *bench) { b.saturateCluster(threeLimits) }},
	{name: "cluster-zipf", run: clusterZipf.run},
	{name: "memory-one", run: func(b *bench) { b.saturateMemory(oneLimit) }},
	{name: "memory-three", run: func(b *bench) { b.saturateMemory(threeLimits) }},
	{name: "flood", run: (*bench).flood},

	{name: "algorithms-memory", run: func(b *bench) { b.algorithms(memory) }},
	{name: "algorithms-redis", run: func(b *bench) { b.algorithms(standalone) }},
	{name: "hierarchy-memory", run: func(b *bench) { b.hierarchy(memory) }},
	{name: "hierarchy-redis", run: func(b *bench) { b.hierarchy(standalone) }},
	{name: "batch-memory", run: func(b *bench) { b.batch(memory, atMost(2)) }},
	{name: "batch-redis", run: func(b *bench) { b.batch(standalone, atMost(6)) }},
	{name: "keys-memory", run: func(b *bench) { b.keys(memory) }},
	{name: "keys-redis", run: func(b *bench) { b.keys(standalone) }},
	{name: "interfaces", run: (*bench).interfaces},
	{name: "http-floor", run: (*bench).httpFloor},
	{name: "bytes", run: (*bench).bytesPerCounter},
	{name: "neighbours", run: (*bench).neighbours},
	{name: "latency", run: (*bench).latencyAgainstLoad},
}

const batchSize = 100

// Requests to limits/tree.yaml.
var (
	oneLimit    = treeRequest("user={key}")
	threeLimits = treeRequest("user={key}", "address={key}", "service=all")
)

func treeRequest(descriptors ...string) load.Request {
	return load.Request{Interface: load.Envoy, Domain: "tree", Descriptors: descriptors}
}
