//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
)

// BenchmarkConnections times a backlog under some values of a sink's connections, into a near target and one that is 2 ms away.
func BenchmarkConnections(b *testing.B) {
	r := newRace(b, newMySQL(b), ours)
	for _, s := range shapes {
		m := r.newMatch(s, 1)
		changes := history(r.random, r.size.backlog)
		var steps []func()
		add := func(measure string, far bool, connections []int) {
			for _, n := range connections {
				p := m.open(ours, mode{sink: true, far: far, connections: n})
				steps = append(steps, func() {
					perSecond, _ := m.toTarget(p, changes)
					r.add(measure, s, fmt.Sprint("connections: ", n), perSecond)
				})
			}
		}
		connections := []int{2, 1, 4, 8}
		for range r.size.runs {
			add(toTarget, false, connections)
			add("the same, 2 ms away", true, connections)
			slices.Reverse(connections) // since a shared machine's speed drifts
		}
		m.write(changes)
		for _, step := range steps {
			step()
		}
		m.end()
	}
	r.print(b)
}

// farAway returns an address at which the target's answers come 2 ms later.
func (a *arena) farAway() string {
	listener, err := new(net.ListenConfig).Listen(a.b.Context(), "tcp", "127.0.0.1:0")
	rig.Must(a.b, err)
	a.b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go a.relay(client)
		}
	}()
	return listener.Addr().String()
}

func (a *arena) relay(client net.Conn) {
	defer client.Close()
	target, err := new(net.Dialer).DialContext(a.b.Context(), "tcp", a.engine.targetAddress())
	if err != nil {
		return
	}
	defer target.Close()
	go func() {
		_, _ = io.Copy(client, target)
		_ = client.Close()
	}()
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		buffer := make([]byte, 256<<10)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(2 * time.Millisecond)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = target.Write(p.data)
	}
}
