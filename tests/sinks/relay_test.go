//go:build sinks

package sinks

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

// relay stands between one sink and a server that other tests share, and can fail or delay that sink alone.
type relay struct {
	address string
	down    atomic.Bool
	trap    atomic.Pointer[trap]
}

// trap holds the first request that has some bytes, until release is closed.
type trap struct {
	bait            []byte
	caught, release chan struct{}
}

func (r *relay) set(bait string) *trap {
	t := &trap{bait: []byte(bait), caught: make(chan struct{}), release: make(chan struct{})}
	r.trap.Store(t)
	return t
}

func newRelay(t testing.TB, server string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	r := &relay{address: listener.Addr().String()}
	var wg sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		wg.Wait()
	})
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, server)
		}
	})
	return r
}

func (r *relay) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	for buffer := make([]byte, 64<<10); !r.down.Load(); {
		n, err := client.Read(buffer)
		if t := r.trap.Load(); t != nil && bytes.Contains(buffer[:n], t.bait) && r.trap.CompareAndSwap(t, nil) {
			close(t.caught)
			<-t.release
		}
		if err != nil || r.down.Load() {
			return
		}
		if _, err := server.Write(buffer[:n]); err != nil {
			return
		}
	}
}
