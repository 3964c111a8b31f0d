//go:build deploy

package deploy_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rlsd/rlsd/internal/testenv"
)

func TestDeploymentServesReloadsAndDrains(t *testing.T) {
	rendered := render(t)
	pod := rendered.pod(t, "Deployment", "rlsd")
	process := pod.serve(t)
	url := "http://" + pod.addrs["http"] + "/json"
	wantFiveAdmitted(t, login, url)
	must(t, testenv.AnswersOK("http://"+pod.addrs["metrics"]+"/metrics")())
	process.AwaitLog(`"saving state","file":"` + pod.dirs["state"])

	limits := rendered.find(t, "ConfigMap", "limits").Data
	run(t, testenv.RLSDBinary(t), "validate", pod.dirs["limits"])
	limits["limits.yaml"] = replace(t, limits["limits.yaml"], "rate: 5/1m", "rate: 50/1m")
	project(t, pod.dirs["limits"], limits)
	testenv.Eventually(t, func() error {
		if strings.Count(process.Log(), "limits loaded") < 2 {
			return fmt.Errorf("%s has not reloaded", process)
		}
		return nil
	})

	process.Signal(syscall.SIGTERM)
	process.AwaitLog("draining")
	if testenv.AnswersOK("http://"+pod.addrs["metrics"]+"/ready")() == nil {
		t.Error("a draining pod is ready")
	}
	if status, answer := send(t, url, login); status != http.StatusOK {
		t.Errorf("under the raised limit a draining pod answers %d: %s", status, answer)
	}
}

// wantOneCount runs two replicas, which must share their counters.
func wantOneCount(t *testing.T, rendered manifests, hosts ...string) {
	t.Helper()
	var urls []string
	for range 2 {
		pod := rendered.pod(t, "Deployment", "rlsd", hosts...)
		pod.env = append(pod.env, "RLSD_REDIS_TIMEOUT=30s") // for a loaded machine
		pod.serve(t)
		urls = append(urls, "http://"+pod.addrs["http"]+"/json")
	}
	wantFiveAdmitted(t, login, urls...)
}

func TestReplicasShareAnExternalRedis(t *testing.T) {
	secret := &resource{Kind: "Secret", Data: map[string]string{}}
	secret.Metadata.Name = "external-redis"
	for key, value := range map[string]string{
		"url":  "redis://:" + password + "@" + testenv.Redis(t, "--requirepass", password).Addr,
		"mode": "standalone",
	} {
		secret.Data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	wantOneCount(t, append(render(t, "external-redis"), secret))
}

// redisNodes is the running pods of the StatefulSet.
type redisNodes struct {
	hosts     []string // pairs of a pod's name and its address
	clients   []*redis.Client
	processes []*testenv.Process
}

// startRedisNodes runs a pod on each volume, at a new address.
func startRedisNodes(t *testing.T, rendered manifests, volumes []string) (nodes redisNodes) {
	t.Helper()
	for i, volume := range volumes {
		pod := rendered.pod(t, "StatefulSet", "redis")
		addr := pod.addrs["redis"]
		nodes.processes = append(nodes.processes, testenv.Start(t, testenv.Command{
			Path:  testenv.Program(t, pod.Command[0]),
			Args:  append(pod.Args, "--bind", "127.0.0.1", "--port", testenv.Port(addr), "--dir", volume),
			Ready: testenv.Listening(addr),
		}))
		client := redis.NewClient(&redis.Options{Addr: addr, Password: password})
		t.Cleanup(func() { _ = client.Close() })
		nodes.hosts = append(nodes.hosts, fmt.Sprintf("redis-%d.redis:6379", i), addr)
		nodes.clients = append(nodes.clients, client)
	}
	return nodes
}

// form runs the script that forms the cluster once, and returns the layout when every node agrees on it.
func (nodes redisNodes) form(t *testing.T, rendered manifests) (layout []string) {
	t.Helper()
	former := rendered.pod(t, "Deployment", "redis-former", nodes.hosts...)
	script := command(t, "bash", former.Args...)
	script.Env = append(script.Env, former.env...)
	output(t, script)
	for _, client := range nodes.clients {
		testenv.Eventually(t, func() error {
			info := client.ClusterInfo(t.Context()).Val()
			peers := client.ClusterNodes(t.Context()).Val()
			if !strings.Contains(info, "cluster_state:ok") || !strings.Contains(info, "cluster_slots_ok:16384") ||
				strings.Count(peers, " connected") != 6 || strings.Count(peers, "slave") != 3 || strings.Contains(peers, "fail") {
				return fmt.Errorf("%s does not agree yet:\n%s%s", client, info, peers)
			}
			layout = layout[:0]
			for peer := range strings.Lines(peers) {
				fields := strings.Fields(peer)
				layout = append(layout, fmt.Sprint(fields[0], fields[3], fields[8:])) // id, primary, slots
			}
			return nil
		})
	}
	slices.Sort(layout)
	return layout
}

func TestRedisClusterFormsOnceAndFindsItselfAfterMoving(t *testing.T) {
	rendered := render(t, "redis-cluster")
	volumes := make([]string, 6)
	for i := range volumes {
		volumes[i] = t.TempDir()
	}
	nodes := startRedisNodes(t, rendered, volumes)
	layout := nodes.form(t, rendered)
	wantOneCount(t, rendered, nodes.hosts...)
	if again := nodes.form(t, rendered); !slices.Equal(again, layout) {
		t.Errorf("a second run changed the cluster from\n%q to\n%q", layout, again)
	}
	stranger := redis.NewClient(&redis.Options{Addr: nodes.hosts[1]})
	defer stranger.Close()
	if err := stranger.Ping(t.Context()).Err(); !redis.IsAuthError(err) {
		t.Errorf("without the password: %v", err)
	}

	for _, process := range nodes.processes {
		process.Signal(syscall.SIGTERM)
	}
	for _, process := range nodes.processes {
		process.Wait()
	}
	nodes = startRedisNodes(t, rendered, volumes)
	nodes.form(t, rendered)
	var keys int64
	for _, client := range nodes.clients {
		keys += client.DBSize(t.Context()).Val()
	}
	if keys == 0 {
		t.Error("the counters did not outlive the move")
	}
}
