package decision_test

import (
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/copies"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/testenv/remotetest"
)

func frozenClock() time.Time { return time.Unix(1e9, 0) }

// frozen returns a decider in memory whose clock stands still.
func frozen(policy *descriptors.Policy) *decision.Decider {
	return decision.InMemory(policy, frozenClock)
}

// partlyDown returns a replica's store on a cluster with a dead node, and that cluster.
func partlyDown(now func() time.Time, isDown func(*backends.Charge) bool) (*copies.Store, *remotetest.Remote) {
	remote := remotetest.New(now)
	remote.IsDown = isDown
	return copies.New(remote, 1000, now, zap.NewNop()), remote
}
