package local

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// `binwake reload` hands over passwords, so it does not go through Kafka. `binwake run` listens on loopback, and
// writes the address and a key to a file that only its user can read. It holds a lock on that file, so that no
// password goes to whoever has the port after it. A Unix socket would do as much, but not under a long path, and
// it breaks copies of the folder.

const (
	lineLockWait = time.Second
	// These bound what a stranger on the line can cost.
	maxCallBytes = 4 << 20
	callLimit    = 10 * time.Second
)

func lineFile(dataDir string) string { return filepath.Join(dataDir, "reload") }

// line is what the file holds.
type line struct {
	Address string `json:"address"`
	Key     string `json:"key"`
}

type reloadCall struct {
	Key string `json:"key"`
	Reload
}

type reloadAnswer struct {
	Plan  *Plan  `json:"plan,omitempty"`
	Error string `json:"error,omitempty"`
	// Usage marks the error as a *config.Error.
	Usage bool `json:"usage,omitempty"`
}

// RequestReload has the `binwake run` of a data directory carry out a reload.
func RequestReload(ctx context.Context, dataDir string, r Reload) (*Plan, error) {
	l, err := readLine(dataDir)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.Address)
	if err != nil {
		return nil, fmt.Errorf("reaching binwake run: %w; try again", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer reloadAnswer
	err = json.NewEncoder(conn).Encode(reloadCall{Key: l.Key, Reload: r})
	if err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("binwake run did not answer: %w; its log says whether it has reloaded", err)
	case answer.Usage:
		return nil, &config.Error{Message: answer.Error}
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	return answer.Plan, nil
}

func readLine(dataDir string) (l line, _ error) {
	text, err := os.ReadFile(lineFile(dataDir))
	if errors.Is(err, os.ErrPermission) {
		return l, problem.Errorf("run the command as the user of binwake run", "data_dir: %w", err)
	}
	if err != nil || json.Unmarshal(text, &l) != nil || !isLocked(lineFile(dataDir)) {
		return l, problem.Errorf("start it; if it runs and cannot write to that folder, send it SIGHUP",
			"no binwake run on this machine has data_dir %s", dataDir)
	}
	return l, nil
}

func isLocked(path string) bool {
	lock := flock.New(path)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// listenForReloads answers calls until the returned function is called.
func (p *process) listenForReloads(ctx context.Context, dataDir string) (stop func()) {
	lock := flock.New(lineFile(dataDir))
	key := rand.Text()
	listener, err := openLine(ctx, lock, key)
	if err != nil {
		_ = lock.Close()
		p.Log.Warn("binwake reload cannot reach this process, so only SIGHUP reloads it", "error", err)
		return func() {}
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil { // the process is out of files, for now
				time.Sleep(time.Second)
				continue
			}
			go p.answer(ctx, conn, key)
		}
	}()
	return func() {
		_ = lock.Close()
		_ = listener.Close()
	}
}

func openLine(ctx context.Context, lock *flock.Flock, key string) (net.Listener, error) {
	ctx, cancel := context.WithTimeout(ctx, lineLockWait)
	defer cancel()
	_, err := lock.TryLockContext(ctx, lineLockWait/20)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("another binwake run has the same data_dir")
	}
	// The last process's address must not stay in a file that is locked.
	if err == nil {
		err = os.Truncate(lock.Path(), 0)
	}
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(line{Address: listener.Addr().String(), Key: key})
	if err := os.WriteFile(lock.Path(), text, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (p *process) answer(ctx context.Context, conn net.Conn, key string) {
	defer conn.Close()
	var call reloadCall
	_ = conn.SetReadDeadline(time.Now().Add(callLimit))
	err := json.NewDecoder(io.LimitReader(conn, maxCallBytes)).Decode(&call)
	if err != nil || subtle.ConstantTimeCompare([]byte(call.Key), []byte(key)) != 1 {
		return
	}
	_ = p.do(ctx, func(running context.Context) error {
		plan, err := p.reload(running, call.Reload)
		answer := reloadAnswer{Plan: plan}
		if err != nil {
			answer = reloadAnswer{Error: err.Error(), Usage: errors.As(err, new(*config.Error))}
		}
		_ = conn.SetWriteDeadline(time.Now().Add(callLimit))
		return json.NewEncoder(conn).Encode(answer)
	})
}
