//go:build chaos

package chaos

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/binwake/binwake/tests/rig"
)

// burstRows is enough for three slices.
const burstRows = 1600

// bursts writes a large transaction before each fault, so that faults meet slices on their way. Each changes only
// its own rows and those of the one before, so none covers up an older loss.
type bursts struct {
	db     *sql.DB
	table  string
	random *rand.Rand
	count  int
}

func (c chaos) startBursts(source *sql.DB, table string) *bursts {
	b := &bursts{db: source, table: c.Name + "." + table, random: c.random}
	rows := make([]string, burstRows)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %[1]d, 0)", i+1)
	}
	_, err := source.Exec(fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY, code INT UNIQUE, n INT); INSERT INTO %[1]s VALUES %s",
		b.table, strings.Join(rows, ",")))
	rig.Must(c.t, err)
	return b
}

// firstID is that of the next burst's first row.
func (b *bursts) firstID() int { return (b.count+1)*burstRows + 1 }

// next may fail, as the source may just have been killed.
func (b *bursts) next() {
	b.count++
	start := b.count * burstRows
	recent := max(burstRows, start-burstRows)
	tx, err := b.db.Begin()
	if err != nil {
		return
	}
	_, _ = tx.Exec(fmt.Sprintf("INSERT INTO %s SELECT id + %d, code + %[2]d, 0 FROM %[1]s WHERE id <= %[3]d;"+
		"UPDATE %[1]s SET n = n + 1 WHERE id > %[4]d AND id %% 13 = %d; DELETE FROM %[1]s WHERE id > %[4]d AND id %% 29 = %[6]d",
		b.table, start, burstRows, recent, b.random.IntN(13), b.random.IntN(29)))
	_ = tx.Commit()
}
