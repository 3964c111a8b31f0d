package routing

import (
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rlsd/rlsd/internal/testenv"
)

func TestDoFollowsAKeyThroughAMigration(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t, 2, 0)
	r := start(t, Cluster, cluster.URL)
	slot := Slot([]byte("key"))
	from, to := cluster.Primaries[0], cluster.Primaries[1]
	if r.Owner(slot).Addr() == to.Addr {
		from, to = to, from
	}

	var want int64
	addThree := func(stage string) {
		t.Helper()
		var last *goredis.IntCmd
		err := r.Do(slot, func(client *goredis.Client) error {
			if err := client.Incr(t.Context(), "key").Err(); err != nil {
				return err
			}
			pipeline := client.Pipeline()
			pipeline.Incr(t.Context(), "key")
			last = pipeline.Incr(t.Context(), "key")
			_, err := pipeline.Exec(t.Context())
			return err
		})
		want += 3
		if err != nil || last.Val() != want {
			t.Fatalf("%s: got %v and %v, want %d", stage, last, err, want)
		}
	}

	addThree("before the migration")
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.Do("CLUSTER", "MYID"))
	addThree("before the key has moved")
	from.Do("MIGRATE", "127.0.0.1", testenv.Port(to.Addr), "key", 0, 10_000)
	addThree("after the key has moved")
	to.Do("CLUSTER", "SETSLOT", slot, "NODE", to.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "NODE", to.Do("CLUSTER", "MYID"))
	addThree("after the slot has moved")
}
