package routing

import (
	"context"

	goredis "github.com/redis/go-redis/v9"
)

// Do runs commands on the owner of a slot, without waiting in its queue or heeding its breaker.
// If commands returns MOVED or ASK, Do calls it again with a client for the other node, so it
// must be safe to repeat up to the command that failed. It may use pipelines, but not MULTI.
func (r *Router) Do(slot uint16, commands func(*goredis.Client) error) error {
	node := r.Owner(slot)
	err := commands(node.client.Load())
	for range maxResends {
		if err == nil || !r.isCluster() {
			break
		}
		if addr, moved := goredis.IsMovedError(err); moved {
			r.moveSlot(slot, completeAddr(addr, node.addr))
			node = r.Owner(slot)
			err = commands(node.client.Load())
		} else if addr, ask := goredis.IsAskError(err); ask {
			node = r.node(completeAddr(addr, node.addr))
			err = commands(asking(node.client.Load()))
		} else {
			r.requestRefresh() // a replica may have taken over
			break
		}
	}
	return r.dialer.explain(err)
}

// asking returns a client that uses the connections of plain, and sends ASKING before each
// command. A node that is importing a slot serves it only to such commands.
func asking(plain *goredis.Client) *goredis.Client {
	client := plain.WithTimeout(plain.Options().ReadTimeout) // a copy, with hooks of its own
	client.AddHook(askingHook{plain: plain})
	return client
}

// askingHook sends commands through a pipeline of plain, which keeps each on the same connection
// as its ASKING.
type askingHook struct{ plain *goredis.Client }

func (askingHook) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (h askingHook) ProcessHook(goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error { return h.send(ctx, []goredis.Cmder{cmd}) }
}

func (h askingHook) ProcessPipelineHook(goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return h.send
}

func (h askingHook) send(ctx context.Context, cmds []goredis.Cmder) error {
	pipeline := h.plain.Pipeline()
	for _, cmd := range cmds {
		pipeline.Do(ctx, "ASKING")
		_ = pipeline.Process(ctx, cmd) // this only queues it
	}
	_, err := pipeline.Exec(ctx)
	return err
}
