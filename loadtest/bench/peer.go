package main

import "github.com/rlsd/rlsd/loadtest/load"

// pair is the same load on rlsd and, if there is one, on the peer.
type pair struct{ rlsd, peer *trial }

func (b *bench) newPair(kind store, request load.Request, peerEnv ...string) pair {
	p := pair{rlsd: b.newTrial("rlsd", b.startRLSD(kind), request)}
	if b.Peer != "" {
		p.peer = b.newTrial("peer", b.startPeer(kind, 0, peerEnv...), request)
	}
	return p
}

func (p pair) trials() []*trial { return present(p.rlsd, p.peer) }

// memoryAtRate compares rlsd in memory with the peer, which needs a Redis.
func (b *bench) memoryAtRate(rate float64) {
	p := b.newPair(memory, oneLimit)
	for _, t := range p.trials() {
		t.config.Rate = rate
	}
	b.measure(p.trials()...)
	b.compare(cpu, p.rlsd, p.peer, timesLess(3.5))
}

// saturateMemory compares rlsd in memory with the peer, and with a server that decides nothing.
func (b *bench) saturateMemory(request load.Request) {
	p := b.newPair(memory, request)
	floor := b.newTrial("bare gRPC", b.startFloor(b.sampleReply(p.rlsd)), request)
	b.measure(append(p.trials(), floor)...)
	b.compare(cpu, p.rlsd, p.peer, timesLess(5))
	b.compare(cpu, p.rlsd, floor, within(1.3))
}

// flood has ten callers far past their limit. The peer gets its cache of refusals.
func (b *bench) flood() {
	p := b.newPair(standalone, treeRequest("flooder={key}"), "LOCAL_CACHE_SIZE_IN_BYTES=10000000")
	for _, t := range p.trials() {
		t.config.Keys.Count = 10
		t.config.Limit = 5
	}
	b.measure(p.trials()...)
	b.compare(cpu, p.rlsd, p.peer, timesLess(2.5))

	const scriptCalls = `cmdstat_eval\w*:calls=`
	before := b.redisTotal(p.rlsd.server, scriptCalls)
	refused := b.send(p.rlsd.config).Refused
	calls := b.redisTotal(p.rlsd.server, scriptCalls) - before
	b.report("Redis calls per 100 refusals", 100*calls/float64(refused), under(1))
}

// topRate returns the calls a second that a trial's closed loop reaches.
func (b *bench) topRate(t *trial) float64 {
	b.warmUp(t)
	return b.send(t.config).Throughput()
}
