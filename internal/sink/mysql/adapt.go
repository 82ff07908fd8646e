package mysql

import (
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/catalog"
	"github.com/binwake/binwake/internal/mysql/ddl"
	"github.com/binwake/binwake/internal/mysql/tabledef"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// adapt returns a source's definition as this sink's server can and should hold it. Nil stays nil.
func adapt(source *change.Table, cfg *config.Sink, server *catalog.Server) *change.Table {
	if source == nil {
		return nil
	}
	t := source.Clone()
	declare(t)
	t.StorageEngine = ""
	t.Name = cfg.Target(source.Name)
	t.Collation = nearestCollation(t.Collation, server)
	for i := range t.Columns {
		adaptColumn(&t.Columns[i], source, server)
	}
	if server.MariaDB || server.Version < 80013 {
		t.Indexes = slices.DeleteFunc(t.Indexes, func(x change.Index) bool { return slices.Contains(x.Columns(), "") })
	}
	for i := range t.Indexes {
		index := &t.Indexes[i]
		// A deleted row that the target keeps must not block a live row that takes its unique value.
		keepsRows := cfg.Skips(change.Delete) || cfg.Deletes == config.DeletesSoft
		if keepsRows && index.Kind == change.Unique && !slices.Equal(index.Columns(), t.Key) {
			index.Kind = change.Plain
		}
		for j := range index.Parts {
			index.Parts[j].Descending = index.Parts[j].Descending && server.Version >= 80000
		}
	}
	if cfg.Deletes == config.DeletesSoft && caseless.Column(t, sqlsink.DeletedColumn) == nil {
		zero := change.Native{Default: &change.Default{Value: change.NumberValue("0")}}
		deleted := change.MySQLColumn("tinyint", change.Column{Name: sqlsink.DeletedColumn, Length: 1, Native: zero})
		t.Columns = append(t.Columns, deleted)
	}
	if cfg.History {
		asHistory(t, server)
	}
	return t
}

func adaptColumn(c *change.Column, table *change.Table, server *catalog.Server) {
	mysqlBefore := func(version int) bool { return !server.MariaDB && server.Version < version }
	switch {
	case c.Native.Type == "json" && server.MariaDB:
		c.SetMySQLType("longtext")
		c.SetMySQLCollation("utf8mb4_bin")
	case c.Native.Type == "vector" && (server.MariaDB || server.Version < 90000):
		c.SetMySQLType("blob")
		c.Length = 0
	case (c.Native.Type == "uuid" || c.Native.Type == "inet6") && !server.MariaDB:
		c.SetMySQLType("binary")
		c.Length = 16
		c.Native.Default = nil
	case c.Native.Type == "inet4" && !server.MariaDB:
		c.SetMySQLType("binary")
		c.Length = 4
		c.Native.Default = nil
	}
	if c.Native.Collation != "" {
		c.SetMySQLCollation(nearestCollation(c.Native.Collation, server))
		c.Native.Charset = ddl.CharsetOf(c.Native.Collation)
	}
	if server.MariaDB || server.Version < 80000 {
		c.SRID = nil
	}
	// MariaDB has no generated column that is NOT NULL, or in a primary key.
	if server.MariaDB && c.Native.Generated != "" && !caseless.Contains(table.Key, c.Name) {
		c.Nullable = true
	} else if server.MariaDB && c.Native.Generated != "" {
		c.Native.Generated = ""
		c.Native.Stored = false
	}
	// The catalog shows a default as bytes where it cannot show its label as text. Such a default names no label here.
	hasTextLabels := len(c.Members) > 0 && c.Native.Charset != "binary"
	d := c.Native.Default
	if hasTextLabels && d != nil && d.Value.Kind == change.Bytes && !slices.Contains(c.Members, d.Value.Data) {
		c.Native.Default = nil
	}
	// Only MyISAM numbers a column that is not the first of an index.
	leads := func(index change.Index) bool { return len(index.Parts) > 0 && index.Parts[0].Column == c.Name }
	c.Native.AutoIncrement = c.Native.AutoIncrement && slices.ContainsFunc(table.Indexes, leads)
	needsValue := !c.Nullable && c.Native.Default == nil && !c.Native.AutoIncrement
	c.Native.Invisible = c.Native.Invisible && !mysqlBefore(80023) && (!server.MariaDB || !needsValue)
	// MariaDB gives TEXT and BLOB a literal default; MySQL takes one only as an expression.
	isLarge := strings.HasSuffix(c.Native.Type, "text") || strings.HasSuffix(c.Native.Type, "blob")
	if d := c.Native.Default; isLarge && !server.MariaDB && d != nil && d.Value.Kind != change.Null {
		c.Native.Default = &change.Default{Expression: new(renderer).literal(d.Value)}
	}
	if c.Native.Default != nil && c.Native.Default.Expression != "" && mysqlBefore(80013) {
		c.Native.Default = nil
	}
}

// restoreLabels mends, in place, the ENUM and SET labels that the catalog showed with "?" for some characters.
// Each is taken from the first definition whose label the catalog would show in that way. Nil stays nil.
func restoreLabels(have *change.Table, definitions ...*change.Table) *change.Table {
	for i := 0; have != nil && i < len(have.Columns); i++ {
		h := &have.Columns[i]
		if h.Native.Charset == "binary" {
			continue
		}
		for _, definition := range definitions {
			for _, member := range h.LossyLabels {
				c := caseless.Column(definition, h.Name)
				if c != nil && member < len(c.Members) && catalog.ShownAs(c.Members[member], h.Members[member]) {
					tabledef.CorrectLabel(h, member, c.Members[member])
				}
			}
		}
	}
	return have
}

// nearestCollation returns a collation, or a stand-in if the server lacks it. A collation that ignores case and
// accents gets another such. Any other gets a binary one, which tells apart all that the source does.
func nearestCollation(collation string, server *catalog.Server) string {
	if collation == "" {
		return server.DefaultCollations["utf8mb4"]
	}
	charset := ddl.CharsetOf(collation)
	if server.DefaultCollations[charset] == "" {
		charset = "utf8mb4"
	}
	candidates := []string{collation}
	if !strings.HasSuffix(collation, "_ci") || strings.Contains(collation, "_as_") {
		candidates = append(candidates, charset+"_nopad_bin", charset+"_0900_bin", charset+"_bin")
	}
	candidates = append(candidates, charset+"_uca1400_nopad_ai_ci", charset+"_0900_ai_ci", charset+"_unicode_520_ci", charset+"_bin")
	if at := slices.IndexFunc(candidates, server.HasCollation); at >= 0 {
		return candidates[at]
	}
	return collation
}

// withoutNewExpressions returns a definition without the expressions and defaults that it has gained since an
// earlier one, which may be nil. A target may refuse the source's, and the records hold every column's values anyway.
func withoutNewExpressions(t, earlier *change.Table) *change.Table {
	t = t.Clone()
	t.Indexes = slices.DeleteFunc(t.Indexes, func(x change.Index) bool {
		same := func(old change.Index) bool { return slices.Equal(old.Parts, x.Parts) }
		return slices.Contains(x.Columns(), "") && (earlier == nil || !slices.ContainsFunc(earlier.Indexes, same))
	})
	for i := range t.Columns {
		c := &t.Columns[i]
		if change.Same(c, caseless.Column(earlier, c.Name)) {
			continue
		}
		c.Native.Generated = ""
		c.Native.Stored = false
		if c.Native.Default != nil && !c.Native.Default.Now {
			c.Native.Default = nil
		}
	}
	return t
}
