package routing

import (
	"testing"

	"github.com/rlsd/rlsd/internal/testenv"
)

func TestNodeKnowsWhetherItMayEvict(t *testing.T) {
	t.Parallel()
	evicting := []string{"--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"}
	for name, c := range map[string]struct {
		args []string
		want Eviction
	}{
		"noeviction":   {args: []string{"--maxmemory", "100mb"}},
		"no maxmemory": {args: []string{"--maxmemory-policy", "allkeys-lru"}},
		"no CONFIG":    {args: append([]string{"--rename-command", "CONFIG", "hidden"}, evicting...), want: Eviction{Policy: "volatile-lru"}},
		"no INFO":      {args: []string{"--rename-command", "INFO", "hidden"}, want: Eviction{Err: errNoPolicy}},
		"no permission": {
			args: []string{"--user", "default", "on", "nopass", "~*", "+@all", "-info"},
			want: Eviction{Err: errNoInfoPermission},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, Standalone, testenv.Redis(t, c.args...).URL)
			wantFate(t, send(r, "tag", "a"), Answered)
			if got := r.Owner(0).Eviction(); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestEvictionIsCheckedAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	first := testenv.Redis(t)
	second := testenv.Redis(t, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
	address := testenv.Relay(t, first.Addr)
	r := start(t, Standalone, "redis://"+address.Addr)
	wantFate(t, send(r, "tag", "a"), Answered)

	address.Redirect(second.Addr)
	address.CutAtNextReply()
	wantFate(t, send(r, "tag", "a"), MayHaveRun)
	testenv.Eventually(t, r.Owner(0).Err)
	if got := r.Owner(0).Eviction(); got.Policy != "allkeys-lru" {
		t.Errorf("got %+v, want allkeys-lru", got)
	}
}
