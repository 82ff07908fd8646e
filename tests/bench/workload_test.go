//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// shape is one of the benchmark's tables. Values are random, so that they do not compress to nothing.
type shape struct {
	name string
	// columns are MySQL's, and postgres the same in PostgreSQL.
	columns, postgres string
	// mutable is the column that an update changes.
	mutable string
	names   []string
	values  func(r *rand.Rand, id int, changed string) string
}

func letters(r *rand.Rand, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = "etaoinshrdlucmfw "[r.IntN(17)]
	}
	return "x" + string(text) + "x"
}

var shapes = []shape{{
	name: "new_users", mutable: "title",
	columns: `id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(255) NOT NULL UNIQUE, display_name VARCHAR(100), full_name VARCHAR(200), title VARCHAR(100),
		dept VARCHAR(100), status VARCHAR(20) NOT NULL, created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP`,
	postgres: `id int PRIMARY KEY, email varchar(255) NOT NULL UNIQUE, display_name varchar(100), full_name varchar(200), title varchar(100),
		dept varchar(100), status varchar(20) NOT NULL, created_at timestamptz NOT NULL, updated_at timestamptz NOT NULL`,
	names: []string{"id", "email", "display_name", "full_name", "title", "dept", "status", "created_at", "updated_at"},
	values: func(r *rand.Rand, id int, changed string) string {
		return fmt.Sprintf("(%d,'user%[1]d@example.com','%s','%s','%s','%s','active','2026-01-01','2026-01-01')", id, letters(r, 6), letters(r, 16), changed, letters(r, 6))
	},
}, {
	name: "wide", mutable: "title",
	columns:  "id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(100), amount DECIMAL(12,2), summary VARCHAR(255), body TEXT, updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP",
	postgres: "id int PRIMARY KEY, title varchar(100), amount numeric(12,2), summary varchar(255), body text, updated_at timestamptz NOT NULL",
	names:    []string{"id", "title", "amount", "summary", "body", "updated_at"},
	values: func(r *rand.Rand, id int, changed string) string {
		return fmt.Sprintf("(%d,'%s',%d.25,'%s','%s','2026-01-01')", id, changed, r.IntN(1e6), letters(r, 200), letters(r, 780))
	},
}}

// row gives the same values whenever it is asked for the same id.
func (s shape) row(id int, changed string) string {
	return s.values(rand.New(rand.NewPCG(uint64(id), 0)), id, changed)
}

// transaction is one statement on 1 to 10 rows.
type transaction struct {
	verb    string
	ids     []int
	changed string
}

// leastRows is how many rows a table has before any is updated or deleted.
const leastRows = 100

// history makes 60% inserts, 30% updates and 10% deletes on uniformly random rows. It ends with an
// insert and leaves the newest row alone, so the highest id shows how much of it has arrived.
func history(r *rand.Rand, changes int) (all []transaction) {
	var live []int
	for next, done := 1, 0; done < changes || all[len(all)-1].verb != "INSERT"; {
		t := transaction{verb: "INSERT", changed: "new"}
		if dice := r.IntN(10); len(live) > leastRows && dice >= 6 {
			t.verb, t.changed = "UPDATE", letters(r, 10)
			if dice == 9 {
				t.verb = "DELETE"
			}
		}
		for range 1 + r.IntN(10) {
			if t.verb == "INSERT" {
				live, t.ids, next = append(live, next), append(t.ids, next), next+1
			} else if at := r.IntN(len(live)); live[at] != next-1 && !slices.Contains(t.ids, live[at]) {
				t.ids = append(t.ids, live[at])
				if t.verb == "DELETE" {
					live[at], live = live[len(live)-1], live[:len(live)-1]
				}
			}
		}
		if len(t.ids) > 0 {
			all, done = append(all, t), done+len(t.ids)
		}
	}
	return all
}

// inserts is the history of a table that a snapshot reads.
func inserts(rows int) (all []transaction) {
	for id := 1; id <= rows; id++ {
		if id%1000 == 1 {
			all = append(all, transaction{verb: "INSERT", changed: "new"})
		}
		all[len(all)-1].ids = append(all[len(all)-1].ids, id)
	}
	return all
}

func count(all []transaction) (changes int) {
	for _, t := range all {
		changes += len(t.ids)
	}
	return changes
}

func lastID(all []transaction) int { return slices.Max(all[len(all)-1].ids) }

func list(ids []int) string {
	return "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",") + ")"
}

func (s shape) statement(table string, t transaction) string {
	switch t.verb {
	case "UPDATE":
		return fmt.Sprintf("UPDATE %s SET %s = '%s', updated_at = updated_at WHERE id IN %s;", table, s.mutable, t.changed, list(t.ids))
	case "DELETE":
		return "DELETE FROM " + table + " WHERE id IN " + list(t.ids) + ";"
	}
	rows := make([]string, len(t.ids))
	for i, id := range t.ids {
		rows[i] = s.row(id, t.changed)
	}
	return "INSERT INTO " + table + " VALUES " + strings.Join(rows, ",") + ";"
}
