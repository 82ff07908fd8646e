// Package server starts throw-away MySQL, PostgreSQL and Kafka servers on loopback, for tests and the demo.
//
// It uses Docker where that answers and local programs elsewhere, behind one interface. When it
// has neither, it says what to install: a missing server is an error and never a skip.
package server

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Host is what runs a server: a process or a container.
type Host interface {
	// Kill ends the server abruptly, and Start brings it back with its data at the same address.
	Kill(ctx context.Context) error
	Start(ctx context.Context) error
	// Freeze leaves its connections open and silent until Thaw.
	Freeze(ctx context.Context) error
	Thaw(ctx context.Context) error
	// Output is the end of what it has logged.
	Output() string
	// Remove ends it and deletes its data.
	Remove()
}

// claims keeps the UDP twin of each port that was handed out, so that no test in any process gets it again.
var claims sync.Map

// FreePort returns a loopback port that is this caller's until the process ends. It is below the
// range that systems give to outgoing connections, so a server finds it free again after a restart.
func FreePort() (port int, err error) {
	for range 100 {
		port = 10000 + rand.IntN(20000)
		var claim net.PacketConn
		claim, err = net.ListenPacket("udp", Loopback(port))
		if err != nil {
			continue
		}
		claims.Store(port, claim)
		var listener net.Listener
		listener, err = net.Listen("tcp", Loopback(port))
		if err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Await calls ready until it succeeds, or returns its last error with the server's output.
func Await(ctx context.Context, host Host, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for ; ; time.Sleep(50 * time.Millisecond) {
		attempt, done := context.WithTimeout(ctx, 5*time.Second)
		err := ready(attempt)
		done()
		if err == nil {
			return nil
		}
		if p, ok := host.(*Process); ctx.Err() != nil || ok && !p.Running() {
			return fmt.Errorf("the server did not come up: %w\n%s", err, host.Output())
		}
	}
}

// Cached returns a folder in the user's cache, which build fills the first time.
func Cached(name string, build func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return cachedIn(root, name, build)
}

func cachedIn(root, name string, build func(dir string) error) (string, error) {
	dir := filepath.Join(root, "binwake", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(dir + ".ready"); err == nil {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), build(dir)); err != nil {
		return "", err
	}
	return dir, os.WriteFile(dir+".ready", nil, 0o644)
}
