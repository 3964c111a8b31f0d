//go:build upgrade

// Package upgrade runs this rlsd beside the last release, on one Redis, as a rolling upgrade does.
package upgrade

import (
	"flag"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/testenv"
)

var previous = flag.String("previous", "", "the binary of the last release")

const limits = `
domain: d
limits:
  - {name: fixed,   per: [fixed],   rate: 10/3650d, algorithm: fixed_window}
  - {name: month,   per: [month],   rate: 10/month}
  - {name: sliding, per: [sliding], rate: 10/3650d}
  - {name: log,     per: [log],     rate: 10/3650d, algorithm: sliding_log}
  - {name: bucket,  per: [bucket],  rate: 10/3650d, burst: 10}
  - {name: queue,   per: [queue],   rate: 10/3650d, queue: 9}
  - {name: login,   per: [login],   rate: 10/3650d, ban: 1h}
  - {name: short,   per: [short],   rate: 10/1s}
`

var longLimits = []string{"fixed", "month", "sliding", "log", "bucket", "queue", "login"}

type replica struct {
	t      *testing.T
	binary string
	*testenv.RLSDServer
}

// startBoth returns the last release and then this one.
func startBoth(t *testing.T) []replica {
	if *previous == "" {
		t.Fatal("name the last release's binary with -previous")
	}
	config := testenv.RLSDConfig{
		Limits: testenv.WriteFile(t, "limits.yaml", limits),
		Args:   []string{"--redis", testenv.Redis(t).URL, "--redis-timeout", "30s", "--on-failure", "error"},
	}
	var replicas []replica
	for _, binary := range []string{*previous, testenv.RLSDBinary(t)} {
		config.Binary = binary
		replicas = append(replicas, replica{t: t, binary: binary, RLSDServer: config.Start(t)})
	}
	return replicas
}

// check reports whether a check for one attribute, with further JSON fields, is allowed.
func (r replica) check(key, value, fields string) bool {
	r.t.Helper()
	body := fmt.Sprintf(`{"domain": "d", "attributes": {%q: %q}%s}`, key, value, fields)
	response, err := http.Post("http://"+r.HTTP+"/v1/check", "application/json", strings.NewReader(body))
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusTooManyRequests {
		r.t.Fatalf("%s: %s", body, response.Status)
	}
	return response.StatusCode == http.StatusOK
}

// admitted sends takes to the replicas in turn.
func admitted(replicas []replica, key, value string, takes int) (count int) {
	for i := range takes {
		if replicas[i%len(replicas)].check(key, value, "") {
			count++
		}
	}
	return count
}

func TestTwoReleasesAdmitOneLimitBetweenThem(t *testing.T) {
	replicas := startBoth(t)
	for _, limit := range longLimits {
		if got := admitted(replicas, limit, "a", 30); got != 10 {
			t.Errorf("%s admitted %d, want 10", limit, got)
		}
	}
}

func TestEachReleaseRefundsWhatTheOtherRecorded(t *testing.T) {
	replicas := startBoth(t)
	for _, limit := range longLimits {
		for i, recorder := range replicas {
			caller := fmt.Sprint(i)
			recorder.check(limit, caller, `, "mode": "MODE_RECORD", "cost": 15`)
			replicas[1-i].check(limit, caller, `, "mode": "MODE_REFUND", "cost": 8`)
			if got := admitted(replicas, limit, caller, 10); got != 3 {
				t.Errorf("%s admitted %d after a record by replica %d, want 3", limit, got, i)
			}
		}
	}
}

// The two estimate a sliding window differently, and the older drops the times that the newer stores.
func TestASlidingWindowStaysSharedAcrossItsEdges(t *testing.T) {
	replicas := startBoth(t)
	start := time.Now()
	total := 0
	for time.Since(start) < 5*time.Second {
		total += admitted(replicas, "short", "a", 2)
		time.Sleep(10 * time.Millisecond)
	}
	if total < 45 || total > 65 {
		t.Errorf("%d admitted in 5 s at 10 a second", total)
	}
}

func TestEachReleaseObeysTheOthersOperators(t *testing.T) {
	replicas := startBoth(t)
	for i, r := range replicas {
		other := replicas[1-i]
		for _, command := range []string{"ban d fixed=banned%d", "override d fixed=closed%d --limit fixed --count 0 --for 1h"} {
			args := append(strings.Fields(fmt.Sprintf(command, i)), "--admin", r.Admin)
			if output, err := exec.CommandContext(t.Context(), r.binary, args...).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			_, caller, _ := strings.Cut(args[2], "=")
			testenv.Eventually(t, func() error {
				if other.check("fixed", caller, `, "mode": "MODE_PEEK"`) {
					return fmt.Errorf("%s is still allowed", caller)
				}
				return nil
			})
		}
	}
}

// operate runs an operator's command on a replica.
func (r replica) operate(command string) {
	r.t.Helper()
	args := append(strings.Fields(command), "--admin", r.Admin)
	if output, err := exec.CommandContext(r.t.Context(), r.binary, args...).CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v: %s", command, err, output)
	}
}

// awaitAll waits until every replica allows a caller, or until every one refuses it.
func awaitAll(replicas []replica, caller string, allowed bool) {
	for i, r := range replicas {
		testenv.Eventually(r.t, func() error {
			if r.check("fixed", caller, `, "mode": "MODE_PEEK"`) != allowed {
				return fmt.Errorf("replica %d: allowed is %v for %s", i, !allowed, caller)
			}
			return nil
		})
	}
}

func TestEitherReleaseLiftsTheBansOfEither(t *testing.T) {
	replicas := startBoth(t)
	for _, banner := range replicas {
		for _, lifter := range replicas {
			banner.operate("ban d fixed=a --for 1h")
			awaitAll(replicas, "a", false)
			lifter.operate("unban d fixed=a")
			time.Sleep(time.Second) // in which a replica that took this for a loss would put the ban back
			awaitAll(replicas, "a", true)
		}
	}
}
