//go:build deploy

package deploy_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/rlsd/rlsd/internal/testenv"
)

const password = "password-for-tests"

// resource is a rendered Kubernetes object.
type resource struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     yaml.Node

	document yaml.Node
}

type manifests []*resource

// render returns deploy/k8s with these components switched on.
func render(t *testing.T, components ...string) manifests {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(testenv.RepoPath(t, "deploy/k8s"))))
	must(t, os.WriteFile(filepath.Join(dir, "redis-cluster/password.env"), []byte("password="+password+"\n"), 0o600))
	top := filepath.Join(dir, "kustomization.yaml")
	text, err := os.ReadFile(top)
	must(t, err)
	for _, name := range components {
		text = []byte(replace(t, string(text), "# - "+name, "- "+name))
	}
	must(t, os.WriteFile(top, text, 0o600))

	var all manifests
	for documents := yaml.NewDecoder(strings.NewReader(run(t, "kubectl", "kustomize", dir))); ; {
		r := new(resource)
		err := documents.Decode(&r.document)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, errors.Join(err, r.document.Decode(r)))
		all = append(all, r)
	}
}

func replace(t *testing.T, text, from, to string) string {
	t.Helper()
	if !strings.Contains(text, from) {
		t.Fatalf("no %q in:\n%s", from, text)
	}
	return strings.ReplaceAll(text, from, to)
}

func (m manifests) find(t *testing.T, kind, name string) *resource {
	t.Helper()
	for _, r := range m {
		if r.Kind == kind && r.Metadata.Name == name {
			return r
		}
	}
	t.Fatalf("no %s is named %s", kind, name)
	return nil
}

// values returns the contents of a ConfigMap or a Secret.
func (r *resource) values(t *testing.T) map[string]string {
	t.Helper()
	if r.Kind != "Secret" {
		return r.Data
	}
	values := map[string]string{}
	for key, encoded := range r.Data {
		value, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		must(t, err)
		values[key] = string(value)
	}
	return values
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type container struct {
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   struct {
			Secret *struct{ Name, Key string } `yaml:"secretKeyRef"`
			Field  map[string]string           `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

// pod is a workload's container, made ready to run as a local process.
type pod struct {
	container
	env   []string
	addrs map[string]string // by the port's name
	dirs  map[string]string // by the volume's name
}

// pod does the kubelet's work: it writes the volumes and resolves the environment. Paths and
// ports become local ones, after the replacements in hosts, which are pairs of old and new.
func (m manifests) pod(t *testing.T, kind, name string, hosts ...string) *pod {
	t.Helper()
	var spec struct {
		Template struct {
			Spec struct {
				Containers []container
				Volumes    []struct {
					Name      string
					ConfigMap struct{ Name string } `yaml:"configMap"`
					Secret    struct {
						Name string `yaml:"secretName"`
					}
					Claim struct {
						Name string `yaml:"claimName"`
					} `yaml:"persistentVolumeClaim"`
				}
			}
		}
	}
	must(t, m.find(t, kind, name).Spec.Decode(&spec))
	p := &pod{container: spec.Template.Spec.Containers[0], addrs: map[string]string{}, dirs: map[string]string{}}
	local := append([]string{"127.0.0.1:6070", testenv.FreeAddr(t)}, hosts...)
	for _, mount := range p.Mounts {
		p.dirs[mount.Name] = t.TempDir()
		local = append(local, mount.Path, p.dirs[mount.Name])
	}
	for _, v := range spec.Template.Spec.Volumes {
		switch {
		case v.Secret.Name != "":
			project(t, p.dirs[v.Name], m.find(t, "Secret", v.Secret.Name).values(t))
		case v.Claim.Name != "":
			m.find(t, "PersistentVolumeClaim", v.Claim.Name) // it must exist, and starts empty
		default:
			project(t, p.dirs[v.Name], m.find(t, "ConfigMap", v.ConfigMap.Name).values(t))
		}
	}
	for _, port := range p.Ports {
		p.addrs[port.Name] = testenv.FreeAddr(t)
		local = append(local, fmt.Sprintf("=:%d", port.Port), "="+p.addrs[port.Name])
	}
	for _, v := range p.Env {
		value := strings.NewReplacer(local...).Replace(v.Value)
		if ref := v.ValueFrom.Secret; ref != nil {
			value = m.find(t, "Secret", ref.Name).values(t)[ref.Key]
		} else if v.ValueFrom.Field["fieldPath"] == "status.podIP" {
			value = "127.0.0.1"
		}
		p.env = append(p.env, v.Name+"="+value)
		local = append(local, "$("+v.Name+")", value)
	}
	for i, arg := range p.Args {
		p.Args[i] = strings.NewReplacer(local...).Replace(arg)
	}
	return p
}

// project writes or updates a volume as the kubelet does, by swapping the link "..data".
func project(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..") //nolint:usetesting // it must be inside the volume
	must(t, err)
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(version, name), []byte(text), 0o600))
		if err := os.Symlink("..data/"+name, filepath.Join(dir, name)); !errors.Is(err, os.ErrExist) {
			must(t, err)
		}
	}
	must(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")))
	must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}

// serve runs an rlsd pod until both of its probes pass.
func (p *pod) serve(t *testing.T) *testenv.Process {
	t.Helper()
	passes := func(probe probe) func() error {
		return testenv.AnswersOK("http://" + p.addrs[probe.HTTPGet.Port] + probe.HTTPGet.Path)
	}
	process := testenv.Start(t, testenv.Command{Path: testenv.RLSDBinary(t), Args: p.Args, Env: p.env, Ready: passes(p.Readiness)})
	must(t, passes(p.Liveness)())
	return process
}
