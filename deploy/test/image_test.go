//go:build deploy

package deploy_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rlsd/rlsd/internal/testenv"
)

const caRoots = "/etc/ssl/certs/ca-certificates.crt"

// buildImage builds the Dockerfile and returns the flags that find the image "rlsd". Nothing is
// pulled: the builder is a shell of an image, with this machine's programs and Go caches mounted.
func buildImage(t *testing.T) (storage []string) {
	t.Helper()
	storage = []string{"--root", t.TempDir(), "--runroot", t.TempDir(), "--storage-driver", "vfs"}
	buildah := func(args ...string) string { return run(t, "buildah", slices.Concat(storage, args)...) }

	builder := buildah("from", "scratch")
	root := buildah("mount", builder)
	must(t, os.Mkdir(filepath.Join(root, "tmp"), 0o700))
	for _, dir := range []string{"bin", "lib", "lib64"} {
		must(t, os.Symlink("usr/"+dir, filepath.Join(root, dir)))
	}
	buildah("copy", builder, caRoots, caRoots)
	buildah("config", "--env", "PATH=/goroot/bin:/usr/bin", "--env", "GOCACHE=/cache", "--env", "GOMODCACHE=/modules",
		"--env", "GOPROXY=off", builder)
	buildah("commit", builder, "builder")

	run(t, "go", "mod", "download")
	buildah("build", "--isolation", "chroot", "--pull-never", "--tag", "rlsd",
		"--build-arg", "BUILDER=localhost/builder", "--build-arg", "VERSION=v1.2.3",
		"--volume", "/usr:/usr:ro", "--volume", run(t, "go", "env", "GOROOT")+":/goroot:ro",
		"--volume", run(t, "go", "env", "GOCACHE")+":/cache", "--volume", run(t, "go", "env", "GOMODCACHE")+":/modules", ".")
	return storage
}

func TestImageServesUnderBothNamesWithoutPrivileges(t *testing.T) {
	storage := buildImage(t)
	container := run(t, "buildah", slices.Concat(storage, []string{"from", "--pull-never", "localhost/rlsd"})...)
	root := run(t, "buildah", slices.Concat(storage, []string{"mount", container})...)
	if _, err := os.Stat(filepath.Join(root, caRoots)); err != nil {
		t.Errorf("no CA roots: %v", err)
	}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Type() != fs.ModeSymlink && info.Mode()&0o002 != 0 {
			t.Errorf("the user can write to %s", path)
		}
		return err
	}))

	limits := filepath.Join(t.TempDir(), "limits")
	must(t, os.Mkdir(limits, 0o755))
	run(t, "cp", "examples/limits.yaml", limits)
	inside := func(args ...string) []string {
		return slices.Concat(storage, []string{"run", "--isolation", "chroot", "--volume", limits + ":/data/ratelimit/config:ro"}, args)
	}

	t.Run("rlsd", func(t *testing.T) {
		if got := run(t, "buildah", inside(container, "rlsd", "version")...); !strings.HasPrefix(got, "rlsd v1.2.3 ") {
			t.Errorf("version is %q", got)
		}
		help := run(t, "buildah", inside(container, "rlsd", "serve", "--help")...)
		for _, want := range []string{`--grpc="0.0.0.0:8081"`, `--http="0.0.0.0:8080"`, `--admin="127.0.0.1:6070"`} {
			if !strings.Contains(help, want) {
				t.Errorf("the defaults lack %s:\n%s", want, help)
			}
		}
		wantOwnedByNobody(t, wantServes(t, "/data/ratelimit/config", testenv.Program(t, "buildah"), inside(container, "rlsd")...))
		if saved, err := filepath.Glob(filepath.Join(root, "var/lib/rlsd/*.db")); err != nil || len(saved) != 1 {
			t.Errorf("the state files are %q, want one (%v)", saved, err)
		}
	})

	t.Run("ratelimit", func(t *testing.T) {
		addr := testenv.FreeAddr(t)
		var args []string
		for _, variable := range []string{
			"HOST=127.0.0.1", "PORT=" + testenv.Port(addr),
			"GRPC_HOST=127.0.0.1", "GRPC_PORT=" + testenv.Port(testenv.FreeAddr(t)),
			"DEBUG_HOST=127.0.0.1", "DEBUG_PORT=" + testenv.Port(testenv.FreeAddr(t)),
			"RUNTIME_ROOT=/data", "RUNTIME_SUBDIRECTORY=ratelimit", "RUNTIME_WATCH_ROOT=false", "USE_STATSD=false",
			"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + testenv.Redis(t).Addr,
		} {
			args = append(args, "--env", variable)
		}
		testenv.Start(t, testenv.Command{
			Path: testenv.Program(t, "buildah"), Args: inside(append(args, container, "/bin/ratelimit")...),
			Ready: testenv.AnswersOK("http://" + addr + "/ready"),
		})
		wantFiveAdmitted(t, login, "http://"+addr+"/json")
		wantOwnedByNobody(t, addr)
	})
}

// wantOwnedByNobody asks the kernel who listens on addr.
func wantOwnedByNobody(t *testing.T, addr string) {
	t.Helper()
	port, err := strconv.Atoi(testenv.Port(addr))
	must(t, err)
	sockets, err := os.ReadFile("/proc/net/tcp")
	must(t, err)
	listener := regexp.MustCompile(fmt.Sprintf(`0100007F:%04X \S+ 0A \S+ \S+ \S+ +(\d+)`, port)).FindStringSubmatch(string(sockets))
	if listener == nil || listener[1] != "65534" {
		t.Errorf("the listener is %q, want one of user 65534", listener)
	}
}

func TestComposeFileHasCommandsThatItsProgramsAccept(t *testing.T) {
	var compose struct {
		Services map[string]struct{ Command []string }
	}
	must(t, json.Unmarshal([]byte(run(t, "docker-compose", "--file", "deploy/compose.yaml", "config", "--format", "json")), &compose))

	envoy := strings.NewReplacer("$$", "$", "/etc/envoy/", "deploy/", "exec envoy", `"$0" --mode validate`).
		Replace(compose.Services["envoy"].Command[0])
	run(t, "sh", "-c", envoy, testenv.Program(t, "envoy"))
	if config := run(t, "sh", "-c", envoy, "echo"); strings.Count(config, "0.0.0.0") != 1 {
		t.Errorf("want the public listener alone on all interfaces:\n%s", config)
	}

	local := strings.NewReplacer("/examples", testenv.RepoPath(t, "examples"), "redis:6379", testenv.Redis(t).Addr)
	args := strings.Split(local.Replace(strings.Join(compose.Services["rlsd"].Command[2:], "\n")), "\n")
	wantFiveAdmitted(t, "", testenv.Envoy(t, testenv.RLSD(t, "", args...).GRPC).URL+"/login")
}
