//go:build upgrade

package upgrade

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// gate stands before a MySQL server, and until it is opened swallows each statement that holds some text.
// The client then waits for an answer for as long as it lives.
type gate struct {
	// server is the same server, at the gate's address.
	server    server.MySQL
	text      []byte
	open      atomic.Bool
	swallowed atomic.Bool
}

func newGate(t *testing.T, behind *server.MySQL, text string) *gate {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	g := &gate{server: *behind, text: []byte(text)}
	g.server.Address = listener.Addr().String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go g.relay(client, behind.Address)
		}
	}()
	return g
}

func (g *gate) relay(client net.Conn, address string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer upstream.Close()
	go func() {
		_, _ = io.Copy(client, upstream)
		_ = client.Close()
	}()
	for {
		packet, err := readPacket(client)
		if err != nil {
			return
		}
		if !g.open.Load() && bytes.Contains(packet, g.text) {
			g.swallowed.Store(true)
			continue
		}
		if _, err := upstream.Write(packet); err != nil {
			return
		}
	}
}

// readPacket reads one packet of MySQL's protocol, whose header is three bytes of length and a counter.
func readPacket(from io.Reader) ([]byte, error) {
	header := make([]byte, 4)
	if _, err := io.ReadFull(from, header); err != nil {
		return nil, err
	}
	payload := make([]byte, int(header[0])|int(header[1])<<8|int(header[2])<<16)
	_, err := io.ReadFull(from, payload)
	return append(header, payload...), err
}
