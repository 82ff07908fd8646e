package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Process is a Host that runs a local program.
type Process struct {
	// Dir is its own folder, which Remove deletes. Its output goes to a file there.
	Dir  string
	Argv []string
	Env  []string // added to this process's
	// Stderr takes its standard error in place of the log file, if it is set.
	Stderr *os.File

	command *exec.Cmd
	ended   chan struct{}
}

// LogFile is where its output goes.
func (p *Process) LogFile() string { return filepath.Join(p.Dir, "output.log") }

// Start implements Host.
func (p *Process) Start(context.Context) error {
	output, err := os.OpenFile(p.LogFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	command, ended := exec.Command(p.Argv[0], p.Argv[1:]...), make(chan struct{})
	command.Dir, command.Env, command.Stdout, command.Stderr = p.Dir, append(os.Environ(), p.Env...), output, cmp.Or(p.Stderr, output)
	command.SysProcAttr = diesWithParent()
	if err := command.Start(); err != nil {
		return err
	}
	p.command, p.ended = command, ended
	go func() {
		_ = command.Wait()
		close(ended)
	}()
	return nil
}

// Running reports whether it has started and not ended.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return p.command != nil
	}
}

// PID is its process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// ExitCode is its exit code, once it has ended.
func (p *Process) ExitCode() int { return p.command.ProcessState.ExitCode() }

// End sends a signal and waits for the process to end.
func (p *Process) End(ctx context.Context, signal syscall.Signal) error {
	if !p.Running() {
		return nil
	}
	if err := p.command.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.ended:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s did not end: %w", p.Argv[0], ctx.Err())
	}
}

// Kill implements Host.
func (p *Process) Kill(ctx context.Context) error { return p.End(ctx, syscall.SIGKILL) }

// Freeze implements Host.
func (p *Process) Freeze(context.Context) error { return p.command.Process.Signal(syscall.SIGSTOP) }

// Thaw implements Host.
func (p *Process) Thaw(context.Context) error { return p.command.Process.Signal(syscall.SIGCONT) }

// Output implements Host.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.LogFile())
	return string(output[max(0, len(output)-3000):])
}

// Remove implements Host.
func (p *Process) Remove() {
	_ = p.Kill(context.Background())
	_ = os.RemoveAll(p.Dir)
}

// Run runs a program to its end, and returns its output if it fails.
func Run(ctx context.Context, argv ...string) error {
	if output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", argv[0], err, output[max(0, len(output)-4000):])
	}
	return nil
}
