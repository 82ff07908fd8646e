//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
	"github.com/binwake/binwake/tests/workload"
)

// store is a sink's settings and commands, and a reader of what it has written. No reader shares code with a sink.
type store interface {
	// sinks is the YAML of the pipeline's sinks.
	sinks(batchSize int) string
	// rebuild is the command that writes a table anew.
	rebuild(table change.Name) []string
	rows(table change.Name) []stores.Row
	// totals answers each filter on orders with its number, and with those of question.totals.
	totals(orders change.Name, q question) []stores.Row
	// anchors counts the rows with an id below 0. It may be unable to while the table changes.
	anchors(table change.Name) (count int, readable bool)
}

// filter is one condition on orders, in each language. An empty duckDB is the same as mySQL.
type filter struct{ mySQL, duckDB, search string }

// question is what a user would ask of orders, given its present types.
type question struct {
	filters []filter
	// totals are pairs of an aggregate and a column.
	totals [][2]string
}

func (s *shop) question() question {
	q := question{
		totals: [][2]string{{"count", "id"}, {"sum", "id"}, {"sum", "price"}, {"max", "price"}},
		filters: []filter{
			{mySQL: "TRUE", search: `{"match_all":{}}`},
			{mySQL: "state = 'paid'", search: `{"term":{"state":"paid"}}`},
			{mySQL: "price BETWEEN 10.505 AND 30.505", search: `{"range":{"price":{"gte":10.505,"lte":30.505}}}`},
			{"FIND_IN_SET('sale', tags)", "list_contains(string_split(tags, ','), 'sale')", `{"term":{"tags":"sale"}}`},
			{"attrs->>'$.colour' = 'red'", "(attrs->>'colour') = 'red'", `{"term":{"attrs.colour":"red"}}`},
		},
	}
	stock := filter{mySQL: "stock >= '50'", search: `{"range":{"stock.keyword":{"gte":"50"}}}`}
	if !strings.HasPrefix(s.types["stock"], "VARCHAR") {
		stock = filter{mySQL: "stock >= 50", search: `{"range":{"stock":{"gte":50}}}`}
		q.totals = append(q.totals, [2]string{"max", "stock"}, [2]string{"sum", "stock"})
	}
	placed := filter{mySQL: "placed >= 20260701000000", search: `{"range":{"placed":{"gte":20260701000000}}}`}
	if s.types["placed"] == "DATETIME" {
		placed = filter{
			mySQL:  "placed >= TIMESTAMP '2026-07-01 00:00:00'",
			search: `{"range":{"placed":{"gte":"2026-07-01","format":"yyyy-MM-dd"}}}`,
		}
	}
	q.filters = append(q.filters, stock, placed)
	return q
}

// sql asks a question of a table, with the conditions that one language has.
func (q question) sql(table string, condition func(filter) string) string {
	var selects []string
	for number, f := range q.filters {
		columns := fmt.Sprintf("%d AS number", number)
		for _, total := range q.totals {
			columns += fmt.Sprintf(", %s(%s) AS %[1]s_%[2]s", total[0], total[1])
		}
		selects = append(selects, fmt.Sprintf("SELECT %s FROM %s WHERE %s", columns, table, condition(f)))
	}
	return strings.Join(selects, " UNION ALL ")
}

// judge rests the writers, and carries out cures until status is green. The store then has to be right at once.
func (s *shop) judge() {
	s.t.Helper()
	s.writers.WhileResting(func() {
		cured := map[string]int{}
		s.Eventually(func() string {
			status := s.AwaitIdle("")
			if status.Healthy {
				return ""
			}
			s.cure(status, cured)
			return fmt.Sprintf("status says %v", rig.Problems(status))
		})
		if difference := s.difference(); difference != "" {
			s.t.Fatalf("status is green, and %s", difference)
		}
	})
	// A cure would have mended what the audit found, but none of these faults may make a row differ unannounced.
	if alarms := alarm.FindAllString(s.Log(), -1); len(alarms) > 0 {
		s.t.Fatalf("the audit raised alarms: %q", alarms)
	}
	s.tally["judgements"]++
}

// cureUnderWrites has the writers rest for a cure that takes long, as they do for a rebuild.
func (s *shop) cureUnderWrites() {
	if s.random.IntN(2) != 0 {
		return
	}
	ended := make(chan struct{})
	defer close(ended)
	rest := time.AfterFunc(longRebuild, func() { s.writers.WhileResting(func() { <-ended }) })
	defer rest.Stop()
	s.cure(s.Status(), map[string]int{})
}

// cure pastes the cures that status prints, and counts each in cured.
func (s *shop) cure(status control.Status, cured map[string]int) {
	s.t.Helper()
	var due []problem.Problem
	for _, found := range rig.Problems(status) {
		if slices.Contains(passing, found.Kind) || !strings.Contains(found.Cure, "binwake ") {
			continue
		}
		s.t.Logf("  %s: %v", found.Kind, &found)
		cured[found.Cure]++
		if cured[found.Cure] > maxCures {
			s.t.Fatalf("a problem has outlasted its cure %d times: %v", maxCures, &found)
		}
		due = append(due, found)
	}
	began := time.Now()
	for _, outcome := range s.Paste(due) {
		s.t.Logf("  %s, after %.1fs", outcome, time.Since(began).Seconds())
		s.tally["cures"]++
	}
}

// difference compares the answers to queries, and then every stored value.
func (s *shop) difference() string {
	q := s.question()
	want := stores.Query(s.t, s.From.Pool(), q.sql("orders", func(f filter) string { return f.mySQL }))
	got := s.store.totals(s.name("orders"), q)
	for number := range got {
		f := q.filters[number]
		if difference := stores.Difference(canonical(got[number:number+1]), canonical(want[number:number+1])); difference != "" {
			return fmt.Sprintf("the orders with %s give %v, and on the source %v", f.mySQL, got[number], want[number])
		}
	}
	for _, table := range workload.ShopTables {
		want := stores.Query(s.t, s.From.Pool(), "SELECT * FROM "+table)
		if difference := stores.Difference(canonical(s.store.rows(s.name(table))), canonical(want)); difference != "" {
			return table + " differs: " + difference
		}
	}
	return ""
}

// canonical spells alike the values that are the same: numbers, the members of a SET, and JSON.
func canonical(rows []stores.Row) []stores.Row {
	for _, row := range rows {
		for column, text := range row {
			var parsed any
			var members []string
			number, isNumber := new(big.Rat).SetString(text)
			switch {
			case isNumber && strings.HasPrefix(column, "sum_"): // doubles add up with some error
				row[column] = number.FloatString(4)
			case isNumber:
				row[column] = number.RatString()
			case column == "tags" && json.Unmarshal([]byte(text), &members) == nil:
				row[column] = strings.Join(members, ",")
			case column == "attrs" && json.Unmarshal([]byte(text), &parsed) == nil:
				row[column] = fmt.Sprintf("%#v", parsed)
			}
		}
	}
	return rows
}
