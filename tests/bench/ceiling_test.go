//go:build bench

package bench

import (
	"slices"
	"sync"
	"time"

	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/tests/rig"
)

// readyMade splits a history by key, and returns the statements for each connection. They are nil if the engine
// has no ceiling. A thousand neighbouring keys stay together, as they share pages.
func (m *match) readyMade(all []transaction, connections int) (statements [][]string) {
	for connection := range connections {
		own := slices.Clone(all)
		for i := range own {
			own[i].ids = slices.DeleteFunc(slices.Clone(own[i].ids), func(id int) bool { return id/1000%connections != connection })
		}
		statements = append(statements, m.engine.readyMade(m.shape, own))
	}
	return statements
}

// ceiling times the statements, each list on a connection of its own. Then it checks and empties the target.
func (m *match) ceiling(statements [][]string) time.Duration {
	defer m.checkAndEmpty()
	var running sync.WaitGroup
	began := time.Now()
	for _, own := range statements {
		conn, err := m.to.Pool().Conn(m.b.Context())
		rig.Must(m.b, err)
		running.Go(func() {
			defer conn.Close()
			for at, begin := 0, 0; at < len(own); at++ {
				if own[at] == "BEGIN" {
					begin = at
				}
				_, err := conn.ExecContext(m.b.Context(), own[at])
				if dbconn.Is(err, dbconn.ErrDeadlock) { // a unique index locks the gaps between connections' keys
					at = begin - 1
				} else if err != nil {
					m.b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	return time.Since(began)
}
