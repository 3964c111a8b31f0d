package redis_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/reason"
	"github.com/rlsd/rlsd/internal/testenv"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
)

// withoutRedis starts a replica whose Redis is not there.
func withoutRedis(t *testing.T, onFailure descriptors.OnFailure, limits string) *replica {
	s := at("redis://" + testenv.FreeAddr(t))
	s.onFailure, s.limits = onFailure, limits
	return s.start(t)
}

func TestOnFailureDecidesAndALimitsOwnChoiceWins(t *testing.T) {
	t.Parallel()
	choices := map[descriptors.OnFailure]string{
		descriptors.FailLocal: "~allowed ~allowed ~allowed ~refused",
		descriptors.FailAllow: "~allowed ~allowed ~allowed ~allowed",
		descriptors.FailDeny:  "~refused ~refused",
		descriptors.FailError: "~error ~error",
	}
	for server, want := range choices {
		t.Run(string(server), func(t *testing.T) {
			withoutRedis(t, server, threeEach).takes("user=a", want)
			for own, want := range choices {
				withoutRedis(t, server, fmt.Sprintf(`[{name: user, per: [user], rate: 3/87600h, on_failure: %s}]`, own)).takes("user=a", want)
			}
		})
	}
}

func TestRefusalByOnFailureSaysSoAndCostsNothing(t *testing.T) {
	t.Parallel()
	r := withoutRedis(t, descriptors.FailLocal, `
  - {name: org, per: [org], rate: 1/87600h}
  - {name: login, per: [user], rate: 9/1h, on_failure: deny}`)
	if d := r.ask(descriptors.Take, "org=a user=a"); d.Reason != reason.Failure || d.RefusedBy.Rule.Name != "login" {
		t.Errorf("got %v from %v, want a refusal by login's on_failure", d.Reason, d.RefusedBy)
	}
	r.takes("org=a", "~allowed ~refused")
}

func TestShadowLimitNeverFailsACall(t *testing.T) {
	t.Parallel()
	for _, choice := range []descriptors.OnFailure{descriptors.FailLocal, descriptors.FailDeny, descriptors.FailError} {
		withoutRedis(t, choice, `[{name: user, per: [user], rate: 1/1h, shadow_mode: true}]`).takes("user=a", "~allowed ~allowed")
	}
}

func TestOperatorIsToldThatRedisDidNotAnswer(t *testing.T) {
	t.Parallel()
	r := withoutRedis(t, descriptors.FailLocal, threeEach)
	counters := []decision.Status{r.ask(descriptors.Peek, "user=a").Statuses[0]}
	_, inspectErr := r.Inspect(t.Context(), check("user=a"))
	for command, err := range map[string]error{
		"inspect": inspectErr, "reset": r.ClearUsage(t.Context(), counters), "unban": r.ClearBans(t.Context(), counters),
	} {
		if !errors.Is(err, redis.ErrUnavailable) {
			t.Errorf("%s: got %v, want %v", command, err, redis.ErrUnavailable)
		}
	}
}

func TestRefusalWithoutOneNodeGivesBackWhatOthersTook(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t, 2, 0, "--cluster-node-timeout", "600000")
	r := setup{Options: redis.Options{URL: cluster.URL, Mode: redis.Cluster}, limits: `
  - {name: org, per: [org], rate: 99/87600h}
  - {name: user, per: [user], rate: 1/87600h}`}.start(t)
	cluster.Primaries[0].Kill()
	find := func(key string, degraded bool) string {
		for i := range 100 {
			if attributes := fmt.Sprint(key, "=", i); r.ask(descriptors.Peek, attributes).Degraded == degraded {
				return attributes
			}
		}
		t.Fatalf("every %s lives on one node", key)
		return ""
	}
	org, user := find("org", false), find("user", true)
	r.takes(org+" "+user, "~allowed ~refused ~refused")
	if used := r.inspect(org)[0].Used; used != 1 {
		t.Errorf("the org has used %d, want 1", used)
	}
}

func TestActionDecidesThoughItsBillCannotBeSent(t *testing.T) {
	t.Parallel()
	r := withoutRedis(t, descriptors.FailError, `
  - {name: blocked, when: {user: bad}, action: deny}
  - {name: friend, when: {user: good}, action: allow}
  - {name: user, per: [user], rate: 9/1h}`)
	for user, want := range map[string]string{"bad": "~refused", "good": "~allowed", "other": "~error"} {
		priced := policytest.Envoy("user=" + user + " +2")
		priced.Domain = "api"
		if got := outcome(r.DecideOne(t.Context(), priced)); got != want {
			t.Errorf("user %s was %s, want %s", user, got, want)
		}
	}
}
