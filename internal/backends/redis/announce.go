package redis

import (
	"context"
	_ "embed"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rlsd/rlsd/internal/keys"
)

//go:embed lua/announce.lua
var announceSource string

var announceScript = goredis.NewScript(announceSource)

// Announce implements [backends.Remote].
func (s *Store) Announce(ctx context.Context, replica, announcement string, ttl time.Duration) (all []string, err error) {
	var tag keys.Key
	key := namedKey(s.options.Prefix, tag, "replicas")
	err = s.router.Do(slotOf(tag), func(client *goredis.Client) error {
		all, err = announceScript.Run(ctx, client, []string{key}, replica, announcement, ttl.Milliseconds()).StringSlice()
		return err
	})
	return all, err
}
