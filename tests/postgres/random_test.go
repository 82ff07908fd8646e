package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
)

// history draws changes to one table. Its key is always column 1, and its hidden column 2.
type history struct {
	*pipeline
	random *rand.Rand
	table  string
	names  int
}

const telltale = "telltale"

// columns lists the table's quoted names in their order.
func (h *history) columns() []string {
	return h.column(fmt.Sprintf(`SELECT quote_ident(attname) FROM pg_attribute
		WHERE attrelid = '%s'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, h.table))
}

func (h *history) newName() string {
	h.names++
	return fmt.Sprintf("%s_%d", h.table, h.names)
}

func (h *history) write() string {
	columns := h.columns()
	key, other := columns[0], rig.Pick(h.random, columns[2:]...)
	id, value := h.random.IntN(30), fmt.Sprintf("'%d'", h.random.IntN(1000))
	return rig.Pick(h.random,
		fmt.Sprintf("INSERT INTO {t} (%s, %s, %s) VALUES (%d, '%s', %s)", key, columns[1], other, id, telltale, value),
		fmt.Sprintf("INSERT INTO {t} (%s, %s) VALUES (%d, '%s')", key, columns[1], id, telltale),
		fmt.Sprintf("UPDATE {t} SET %s = %s WHERE %s %% 7 = %d", other, value, key, id%7),
		fmt.Sprintf("UPDATE {t} SET %s = repeat(%s, 3000) WHERE %s = %d", other, value, key, id),
		fmt.Sprintf("UPDATE {t} SET %s = %d WHERE %[1]s = %[3]d", key, h.random.IntN(30), id),
		fmt.Sprintf("DELETE FROM {t} WHERE %s = %d", key, id),
	)
}

func (h *history) alter() string {
	columns := h.columns()
	anyone, other, name := rig.Pick(h.random, columns...), rig.Pick(h.random, columns[2:]...), h.newName()
	add := fmt.Sprintf("ALTER TABLE {t} ADD %s text DEFAULT '%d', ALTER %[1]s SET STORAGE EXTERNAL", name, h.names)
	choices := []string{
		add, add,
		fmt.Sprintf("ALTER TABLE {t} RENAME %s TO %s", anyone, name),
		fmt.Sprintf("ALTER TABLE {t} RENAME %s TO x; ALTER TABLE {t} RENAME %s TO %[1]s; ALTER TABLE {t} RENAME x TO %[2]s",
			columns[len(columns)-1], other),
		fmt.Sprintf("ALTER TABLE {t} DROP %s, ADD %[1]s text", other),
		fmt.Sprintf("ALTER TABLE {t} ALTER %s TYPE %s", other, rig.Pick(h.random, "text", "varchar")),
		fmt.Sprintf("ALTER TABLE {t} ALTER %s TYPE text USING %[1]s || '!'", other),
		fmt.Sprintf("ALTER TABLE {t} ALTER %s SET DEFAULT '%d'", other, h.names),
		fmt.Sprintf("ALTER TABLE {t} ALTER %s %s NOT NULL", other, rig.Pick(h.random, "SET", "DROP")),
		"ALTER TABLE {t} REPLICA IDENTITY " + rig.Pick(h.random, "FULL", "DEFAULT"),
		rig.Pick(h.random, "TRUNCATE {t}", "VACUUM FULL {t}", "ANALYZE {t}"),
		rig.Pick(h.random,
			"TRUNCATE {t}_high", "ALTER TABLE {t}_high REPLICA IDENTITY FULL", "DROP TABLE {t}_high",
			"CREATE TABLE {t}_high PARTITION OF {t} DEFAULT", "CREATE TABLE {t}_high PARTITION OF {t} DEFAULT"),
	}
	if len(columns) > 3 {
		choices = append(choices, "ALTER TABLE {t} DROP "+other)
	}
	return rig.Pick(h.random, choices...)
}

// step may fail, as at a duplicate key. Then it has changed nothing.
func (h *history) step() {
	statement := h.write()
	switch h.random.IntN(12) {
	case 0:
		statement = h.alter()
	case 1:
		statement += "; " + h.alter() + "; " + h.write()
	}
	_, _ = h.db.Exec(strings.ReplaceAll(statement, "{t}", h.table))
}

func TestRandomChangesAddUpAcrossKills(t *testing.T) {
	t.Parallel()
	random := rig.Random(t)
	const columns = "(id int PRIMARY KEY, secret text, a text, b text)"
	p := newPipeline(t, sharedSource(t), publishAll+"CREATE TABLE plain "+columns+"; CREATE TABLE other "+columns+
		"; CREATE TABLE parted "+columns+` PARTITION BY RANGE (id);
		CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (15)`)
	p.yaml = "tables: {'public.*': {exclude_columns: [secret]}}"
	var histories []*history
	for _, table := range []string{"plain", "other", "parted"} {
		histories = append(histories, &history{pipeline: p, table: table, random: rand.New(rand.NewPCG(random.Uint64(), 0))})
	}
	p.start()
	for range rig.Count(t, "BINWAKE_ROUNDS", 2) {
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		for _, h := range histories {
			pace := time.Duration(1+random.IntN(40)) * time.Millisecond
			writers.Go(func() {
				for steps := 0; steps < 150 && ctx.Err() == nil; steps++ {
					h.step()
					time.Sleep(pace)
				}
			})
		}
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		rig.Must(t, p.process.Kill(ctx))
		p.start()
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		stop()
		writers.Wait()
		for _, h := range histories {
			shown := h.columns()
			query := fmt.Sprintf("SELECT %s, %s FROM %s", shown[0], strings.Join(shown[2:], ", "), h.table)
			p.eventually(func() string { return p.difference(h.table, query) })
			records, _ := p.records(h.table)
			for _, r := range records {
				if strings.Contains(r.text, telltale) {
					t.Fatalf("%s has %.500s", h.table, r.text)
				}
			}
		}
	}
}
