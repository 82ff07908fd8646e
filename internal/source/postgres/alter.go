package postgres

import (
	"cmp"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/source"
)

// alterations returns the statements that take one table from an old definition to a newer one. If until
// is set, that one holds only from there. A reason, if given, says why its rows are to be read again in any case.
func alterations(old, now catalog.Entry, until source.Position, reason string) (statements []*source.Statement) {
	step := alteredColumns(old, now)
	// To a sink, a name that is in both definitions is one column. So one that is used again is freed first.
	reused := func(name string) bool { return now.Table.Column(name) != nil }
	if slices.ContainsFunc(step.Dropped, reused) && len(step.Dropped) < len(old.Table.Columns) {
		between := without(old, step.Dropped)
		statements = alterations(old, between, source.Position{}, "")
		step.Dropped = nil
		old = between
	}
	effect := source.Effect{
		Name: now.Table.Name, Table: now.Table, Renamed: step.Renamed, Until: until,
		Rewritten: cmp.Or(whyRewritten(old.Physical, now.Physical), whyColumnsChanged(old, now), reason),
	}
	effect.Lax = effect.Rewritten != ""
	return append(statements, &source.Statement{
		Effects: []source.Effect{effect}, Lineage: []source.LineageStep{step},
		Appends: len(step.Dropped)+len(step.Renamed) == 0,
	})
}

// alteredColumns follows a table's columns by their numbers.
func alteredColumns(old, now catalog.Entry) source.LineageStep {
	step := source.LineageStep{Kind: source.Altered, Table: now.Table.Name}
	for i, attribute := range old.Physical.Columns {
		name := old.Table.Columns[i].Name
		switch c, _ := column(now, attribute.Number); {
		case c == nil:
			step.Dropped = append(step.Dropped, name)
		case c.Name != name:
			step.Renamed = append(step.Renamed, change.Rename{From: name, To: c.Name})
		}
	}
	for i, attribute := range now.Physical.Columns {
		if c, _ := column(old, attribute.Number); c == nil {
			added := &now.Table.Columns[i]
			step.Defined = append(step.Defined, source.Defined{Column: added.Name, Words: Rules{}.Inputs(added)})
		}
	}
	return step
}

func creation(table *change.Table) source.LineageStep {
	step := source.LineageStep{Kind: source.Created, Table: table.Name}
	for i := range table.Columns {
		c := &table.Columns[i]
		step.Defined = append(step.Defined, source.Defined{Column: c.Name, Words: Rules{}.Inputs(c)})
	}
	return step
}

// without returns a table that lacks some columns.
func without(e catalog.Entry, names []string) catalog.Entry {
	rest := catalog.Entry{Table: e.Table.Clone(), Physical: new(*e.Physical)}
	rest.Table.Columns = nil
	rest.Physical.Columns = nil
	for i, c := range e.Table.Columns {
		if !slices.Contains(names, c.Name) {
			rest.Table.Columns = append(rest.Table.Columns, c)
			rest.Physical.Columns = append(rest.Physical.Columns, e.Physical.Columns[i])
		}
	}
	rest.Table.Detach(names)
	rest.Table.Physical = rest.Physical.String()
	return rest
}

// whyRewritten says why a table's rows may have changed without being streamed, or returns "".
func whyRewritten(old, now *catalog.Physical) string {
	switch {
	case old.File != now.File: // a streamed TRUNCATE explains nothing, as a rewrite may have followed it
		return "it was rewritten or truncated"
	case old.Membership != now.Membership:
		return "its publication changed"
	case len(unproven(newPartitions(old, now))) > 0:
		return "a partition was attached"
	}
	for _, was := range old.Partitions {
		switch is := partition(now, was.OID); {
		case is == nil:
			return "a partition was dropped or detached"
		case is.Attached != was.Attached:
			return "a partition was attached"
		case is.File != was.File:
			return "a partition was rewritten or truncated"
		}
	}
	return ""
}

// whyColumnsChanged says why a column's values may be others than were published, or returns "".
func whyColumnsChanged(old, now catalog.Entry) string {
	for i, is := range now.Physical.Columns {
		c := &now.Table.Columns[i]
		before, was := column(old, is.Number)
		isVirtual := c.Native.Generated != "" && !c.Native.Stored
		switch {
		case isVirtual && (before == nil || before.Native.Generated != c.Native.Generated):
			return "column " + c.Name + " is computed in a new way"
		case before != nil && !keepsValues(was, is):
			return "the type of column " + c.Name + " was altered"
		}
	}
	return ""
}

// keepsValues reports whether the values of a column print as they did before its types were altered.
func keepsValues(was, is catalog.Attribute) bool {
	gone := func(label string) bool { return !slices.Contains(is.Labels, label) }
	return was.Fields == is.Fields && !slices.ContainsFunc(was.Labels, gone)
}

// keepsFiles reports whether neither a table nor a partition that it still has was rewritten.
func keepsFiles(old, now *catalog.Physical) bool {
	rewritten := func(was catalog.Partition) bool {
		is := partition(now, was.OID)
		return is != nil && is.File != was.File
	}
	return old.File == now.File && !slices.ContainsFunc(old.Partitions, rewritten)
}

func partition(of *catalog.Physical, oid uint32) *catalog.Partition {
	at := slices.IndexFunc(of.Partitions, func(p catalog.Partition) bool { return p.OID == oid })
	if at < 0 {
		return nil
	}
	return &of.Partitions[at]
}

func newPartitions(old, now *catalog.Physical) []catalog.Partition {
	had := make(map[uint32]bool, len(old.Partitions))
	for _, p := range old.Partitions {
		had[p.OID] = true
	}
	return slices.DeleteFunc(slices.Clone(now.Partitions), func(p catalog.Partition) bool { return had[p.OID] })
}

// unproven returns those of some new partitions that may have brought rows which were not streamed.
func unproven(gained []catalog.Partition) []catalog.Partition {
	// One without a file has partitions itself, which may have been filled before it was attached.
	if slices.ContainsFunc(gained, func(p catalog.Partition) bool { return !p.Born && p.File == 0 }) {
		return gained
	}
	return slices.DeleteFunc(slices.Clone(gained), func(p catalog.Partition) bool { return p.Born })
}
