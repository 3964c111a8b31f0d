package testenv

import (
	"context"
	"slices"
	"syscall"
)

// Fault is something that happens to Redis in production. The tests and the benchmark of
// failure go through the same list.
type Fault struct {
	Name string
	// Stage starts the servers that the fault needs.
	Stage func(t TB) Outage
}

// Outage is a fault that is ready to happen.
type Outage struct {
	URL, Mode string
	// Victim is the server that fails, or nil if every server should keep answering.
	Victim *RedisServer
	// Begin starts the fault. End returns as soon as every key can be served again.
	Begin, End func()
	// FailsOver means that the fault ends by itself, and End only waits for that.
	FailsOver bool
}

// Faults returns every fault.
func Faults() []Fault {
	kill, freeze := (*Process).Kill, (*Process).Freeze
	return []Fault{
		{Name: "frozen", Stage: frozen},
		{Name: "killed-and-restarted-empty", Stage: restartedEmpty},
		{Name: "out-of-memory", Stage: outOfMemory},
		{Name: "script-flush", Stage: scriptFlush},
		{Name: "read-only-behind-one-address", Stage: demotion},
		{Name: "cluster-primary-killed", Stage: clusterFailover(kill)},
		{Name: "cluster-primary-frozen", Stage: clusterFailover(freeze)},
		{Name: "cluster-reshard", Stage: reshard},
		{Name: "sentinel-primary-killed", Stage: sentinelFailover(kill)},
		{Name: "sentinel-primary-frozen", Stage: sentinelFailover(freeze)},
	}
}

// FaultsThatKeepData returns the outages after which Redis has all that it had before.
func FaultsThatKeepData() []Fault {
	return []Fault{{Name: "frozen", Stage: frozen}, {Name: "stopped", Stage: stopped}}
}

func stopped(t TB) Outage {
	s := Redis(t, "--save", "3600 1") // with any schedule, it saves as it stops
	stop := func() {
		s.Signal(syscall.SIGTERM)
		s.Wait()
	}
	return Outage{URL: s.URL, Mode: "standalone", Victim: s, Begin: stop, End: s.Restart}
}

func frozen(t TB) Outage {
	s := Redis(t)
	return Outage{URL: s.URL, Mode: "standalone", Victim: s, Begin: s.Freeze, End: s.Thaw}
}

func restartedEmpty(t TB) Outage {
	s := Redis(t)
	return Outage{URL: s.URL, Mode: "standalone", Victim: s, Begin: s.Kill, End: s.Restart}
}

func outOfMemory(t TB) Outage {
	s := Redis(t)
	return Outage{
		URL: s.URL, Mode: "standalone", Victim: s,
		Begin: func() { s.Do("CONFIG", "SET", "maxmemory", 1) },
		End:   func() { s.Do("CONFIG", "SET", "maxmemory", 0) },
	}
}

func scriptFlush(t TB) Outage {
	s := Redis(t)
	flush := func() { s.Do("SCRIPT", "FLUSH") }
	return Outage{URL: s.URL, Mode: "standalone", Begin: flush, End: flush}
}

// Do runs a command that must succeed.
func (s *RedisServer) Do(command ...any) any {
	s.t.Helper()
	reply, err := s.Client.Do(context.Background(), command...).Result()
	must(s.t, err)
	return reply
}

// demotion is a managed failover: the old primary keeps its connections as a replica, and
// some time later the address leads to the new one.
func demotion(t TB) Outage {
	old, next := Redis(t), Redis(t)
	address := Relay(t, old.Addr)
	return Outage{
		URL: "redis://" + address.Addr, Mode: "standalone", Victim: old,
		Begin: func() { old.Do("REPLICAOF", "127.0.0.1", Port(next.Addr)) },
		End:   func() { address.Redirect(next.Addr) },
	}
}

func clusterFailover(stop func(*Process)) func(TB) Outage {
	return func(t TB) Outage {
		c := Cluster(t, 3, 1, "--cluster-node-timeout", "3000", "--cluster-require-full-coverage", "no")
		return Outage{
			URL: c.URL, Mode: "cluster", Victim: c.Primaries[0], FailsOver: true,
			Begin: func() { stop(c.Primaries[0].Process) },
			End:   func() { c.Replicas[0].awaitReply("role:master", 1, "INFO", "replication") },
		}
	}
}

func sentinelFailover(stop func(*Process)) func(TB) Outage {
	return func(t TB) Outage {
		g := Sentinel(t)
		return Outage{
			URL: g.URL, Mode: "sentinel", Victim: g.Primary, FailsOver: true,
			Begin: func() { stop(g.Primary.Process) },
			End:   func() { g.Sentinel.awaitReply(Port(g.Replica.Addr), 1, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", g.Name) },
		}
	}
}

// reshard moves the slots that are in use from one primary to another, key by key as redis-cli
// does. From Begin to End they are all half moved.
func reshard(t TB) Outage {
	c := Cluster(t, 3, 0)
	from, to := c.Primaries[0], c.Primaries[1]
	fromID, toID := from.Do("CLUSTER", "MYID"), to.Do("CLUSTER", "MYID")
	ctx := context.Background()
	moveKey := func(slot int) (found bool) {
		keys, err := from.Client.ClusterGetKeysInSlot(ctx, slot, 1).Result()
		must(t, err)
		for _, key := range keys {
			from.Do("MIGRATE", "127.0.0.1", Port(to.Addr), key, 0, waitTimeout.Milliseconds())
		}
		return len(keys) > 0
	}
	var slots []int
	begin := func() {
		keys, err := from.Client.Keys(ctx, "*").Result()
		must(t, err)
		if len(keys) == 0 {
			t.Fatalf("%s has no keys to move", from.Addr)
		}
		for _, key := range keys {
			slot, err := from.Client.ClusterKeySlot(ctx, key).Result()
			must(t, err)
			if !slices.Contains(slots, int(slot)) {
				slots = append(slots, int(slot))
				to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", fromID)
				from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
				moveKey(int(slot))
			}
		}
	}
	end := func() {
		for _, slot := range slots {
			for moveKey(slot) {
				continue // until the slot is empty
			}
			for _, node := range []*RedisServer{to, from, c.Primaries[2]} {
				node.Do("CLUSTER", "SETSLOT", slot, "NODE", toID)
			}
		}
	}
	return Outage{URL: c.URL, Mode: "cluster", Begin: begin, End: end}
}
