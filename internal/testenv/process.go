package testenv

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// logTail is how much of each process's log a failed test shows.
const logTail = 4096

// nobody is the id of the user, and of the group, that own nothing.
const nobody = 65534

// Command says how to run a program and how to tell that it is serving.
type Command struct {
	Path  string
	Args  []string
	Env   []string     // KEY=VALUE, added to this process's environment
	Ready func() error // polled until it returns nil; nil means don't wait
	// Confined runs the program as a container would: in /, with only Env for an environment
	// and, if this process is root, as user and group 65534.
	Confined bool
}

// Process is a running program. Its methods fail the test that started it, so
// call them from that test's goroutine.
type Process struct {
	t       TB
	command Command
	dir     string // working directory, kept across restarts

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a program in a temporary directory and waits until it is ready.
func Start(t TB, command Command) *Process {
	t.Helper()
	p := launch(t, command)
	p.awaitReady()
	return p
}

// launch is Start without the wait, so that several programs can boot at once.
func launch(t TB, command Command) *Process {
	t.Helper()
	p := &Process{t: t, command: command, dir: t.TempDir()}
	p.spawn()
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		if _, report, raced := strings.Cut(log, "WARNING: DATA RACE"); raced {
			t.Errorf("%s has a data race:%s", p, report)
		} else if t.Failed() {
			t.Logf("the log of %s ends:\n%s", p, log[max(0, len(log)-logTail):])
		}
	})
	return p
}

func (p *Process) spawn() {
	p.t.Helper()
	log, err := os.OpenFile(p.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()

	cmd := exec.Command(p.command.Path, p.command.Args...)
	cmd.Dir = p.dir
	// rlsd's state lasts through Restart, and stays out of the user's home and of other tests.
	ownState := []string{"XDG_STATE_HOME=" + p.dir, "RLSD_STATE="}
	cmd.Env = slices.Concat(os.Environ(), ownState, p.command.Env)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = dieWithParent()
	if p.command.Confined {
		cmd.Dir = "/"
		cmd.Env = append([]string{}, p.command.Env...) // never nil, which would inherit ours
		if os.Geteuid() == 0 {
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		}
	}

	started := make(chan error)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		// Linux kills the child when the thread that started it ends, so keep this thread alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait() // Process.Wait reports the outcome.
	}()
	must(p.t, <-started)
	p.cmd = cmd
	p.exited = exited
}

func (p *Process) awaitReady() {
	p.t.Helper()
	if p.command.Ready == nil {
		return
	}
	Eventually(p.t, func() error {
		select {
		case <-p.exited:
			p.t.Fatalf("%s ended before it was ready: %v", p, p.cmd.ProcessState)
		default:
		}
		if err := p.command.Ready(); err != nil {
			return fmt.Errorf("%s is not ready: %w", p, err)
		}
		return nil
	})
}

func (p *Process) logPath() string { return filepath.Join(p.dir, "output.log") }

func (p *Process) String() string {
	return fmt.Sprintf("%s[%d]", filepath.Base(p.command.Path), p.PID())
}

// PID returns the process's id, which Restart changes.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns what the process has written to stdout and stderr so far, over
// all its restarts.
func (p *Process) Log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.logPath())
	must(p.t, err)
	return string(log)
}

// AwaitLog waits until the log contains text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("%s has not logged %q", p, text)
		}
		return nil
	})
}

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(sig))
}

// Freeze stops the process with its connections open, as a hung host would,
// and returns once it has stopped.
func (p *Process) Freeze() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	must(p.t, awaitStop(p.PID()))
}

// Thaw resumes a frozen process.
func (p *Process) Thaw() {
	p.t.Helper()
	p.Signal(syscall.SIGCONT)
}

// Kill ends the process without warning, if it still runs, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}

// Wait waits for the process to end and returns its exit code, or -1 if a
// signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(waitTimeout):
		p.t.Fatalf("%s still runs after %v", p, waitTimeout)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Restart kills the process if it still runs, starts it again on the same
// ports and waits until it is ready.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.spawn()
	p.awaitReady()
}

// Listening returns a readiness check that passes once addr accepts a connection.
func Listening(addr string) func() error {
	return func() error {
		conn, err := net.DialTimeout("tcp", addr, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// AnswersOK returns a readiness check that passes once a GET of url gives 200.
func AnswersOK(url string) func() error {
	return answersOK(url, &http.Transport{DisableKeepAlives: true})
}

func answersOK(url string, transport http.RoundTripper) func() error {
	client := http.Client{Transport: transport, Timeout: 5 * time.Second}
	return func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", url, response.Status)
		}
		return nil
	}
}
