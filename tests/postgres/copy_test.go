package postgres

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// record is what the copy needs of a native record.
type record struct {
	Op     string
	After  map[string]any
	Marker struct {
		Action  string
		Table   struct{ Columns []struct{ Name string } }
		Renamed []struct{ From, To string }
		Filled  []struct {
			Column string
			Value  any
		}
		Prune   string
		Version int
	}
	key  map[string]any
	text string
}

// records returns all that a table's topic holds, or why it cannot.
func (p *pipeline) records(table string) (records []record, problem string) {
	result := p.try("tail", "public."+table, "--from-beginning", "--event")
	var event struct {
		Records map[string][]struct{ Key, Value []byte }
	}
	if result.Code != 0 || json.Unmarshal([]byte(result.Stdout), &event) != nil {
		return nil, result.Stderr
	}
	for _, partition := range event.Records {
		for _, raw := range partition {
			r := record{text: string(raw.Value)}
			_ = json.Unmarshal(raw.Key, &r.key)
			if json.Unmarshal(raw.Value, &r) == nil {
				records = append(records, r)
			}
		}
	}
	return records, ""
}

// copied is a table as a sink that follows every marker would have it.
type copied struct {
	columns []string
	rows    []*copiedRow
	version int
}

type copiedRow struct {
	values map[string]any
	// written says that it was, since the last mark.
	written bool
}

func (c *copied) apply(r record) {
	if r.Op == "m" {
		c.mark(r)
		return
	}
	c.rows = slices.DeleteFunc(c.rows, func(row *copiedRow) bool {
		for name, value := range r.key {
			if row.values[name] != value {
				return false
			}
		}
		return len(r.key) > 0
	})
	if r.Op != "d" {
		c.rows = append(c.rows, &copiedRow{r.After, true})
	}
}

func (c *copied) mark(r record) {
	m := r.Marker
	if m.Version <= c.version {
		return
	}
	c.version = m.Version
	old := c.columns
	c.columns = nil
	for _, column := range m.Table.Columns {
		c.columns = append(c.columns, column.Name)
	}
	c.rows = slices.DeleteFunc(c.rows, func(row *copiedRow) bool {
		return m.Action == "drop" || m.Action == "truncate" || m.Action == "sweep" && m.Prune != "" && !row.written
	})
	for _, row := range c.rows {
		row.written = row.written && m.Action != "mark"
		before := row.values
		row.values = map[string]any{}
		for _, name := range c.columns {
			row.values[name] = "unknown"
			if slices.Contains(old, name) {
				row.values[name] = before[name]
			}
		}
		for _, rename := range m.Renamed {
			row.values[rename.To] = before[rename.From]
		}
		for _, fill := range m.Filled {
			row.values[fill.Column] = fill.Value
		}
	}
}

// difference compares a table's topic with a query's rows, whose values have to be integers or texts.
func (p *pipeline) difference(table, query string) string {
	records, problem := p.records(table)
	if problem != "" {
		return problem
	}
	var c copied
	for _, r := range records {
		c.apply(r)
	}
	counts := map[string]int{}
	for _, row := range c.rows {
		counts[fmt.Sprint(row.values)]++
	}
	for _, text := range p.column("SELECT row_to_json(r)::text FROM (" + query + ") r") {
		var values map[string]any
		_ = json.Unmarshal([]byte(text), &values)
		counts[fmt.Sprint(values)]--
	}
	var differences []string
	for _, row := range slices.Sorted(maps.Keys(counts)) {
		if counts[row] != 0 {
			differences = append(differences, fmt.Sprintf("%+d %.100s", counts[row], row))
		}
	}
	if len(differences) > 0 {
		return fmt.Sprintf("the topic of %s differs: %.1000s", table, strings.Join(differences, "\n"))
	}
	return ""
}

// awaitEqual waits until some tables' topics add up to the tables, with no read due and no problem.
func (p *pipeline) awaitEqual(tables ...string) {
	p.t.Helper()
	p.eventually(func() string {
		status := p.status()
		for _, table := range status.Tables {
			status.Healthy = status.Healthy && table.PendingReads == 0
		}
		if !status.Healthy {
			return "status is:\n" + p.try("status").Stdout
		}
		for _, table := range tables {
			if difference := p.difference(table, "TABLE "+table); difference != "" {
				return difference
			}
		}
		return ""
	})
}
