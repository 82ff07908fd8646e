package ledger

import (
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink"
)

// Row is a record that is ready to be written.
type Row struct {
	*sink.Record
	// Definition describes Values. Where no marker does, its columns have names and no types.
	Definition *change.Table
	// Values is exact. A column that the record lacks is Absent.
	Values change.Row
	// Keyed says that the record has a key. KeyValues is its exact values, and ID their text.
	Keyed           bool
	KeyValues       change.Row
	ID              string
	Stream, Version int64
	Rank            Rank
	// Links lists the columns of each foreign key by which a cascade may look for the row.
	Links [][]string
	// Lasting says that an older write may follow. A store that can should then keep the rank, whatever becomes
	// of the row, until Forgetful.Release.
	Lasting bool
	// Hold says why the row was not written, if it would have harmed someone else's.
	Hold *sink.Hold
	// Outdated says that readers still find the row as it was, though the change is no dead letter.
	Outdated bool
}

// Escape keeps a name or value from holding the colon that sets it apart from the next.
var Escape = strings.NewReplacer("%", "%25", ":", "%3A").Replace

// ID is a key as text: its one value, or its values escaped and joined by colons.
func ID(key change.Row) string {
	if len(key) == 1 {
		return key[0].String()
	}
	parts := make([]string, len(key))
	for i, v := range key {
		parts[i] = Escape(v.String())
	}
	return strings.Join(parts, ":")
}

// rowReader finds records' values in their definition. It is quickest when they repeat the same names.
type rowReader struct {
	names      []string
	definition *change.Table
	table      *change.Table
	positions  []int
}

func (r *rowReader) read(row *Row, definition *change.Table) (err error) {
	fields := row.Row
	if r.table == nil || definition != r.definition || !format.SameNames(r.names, fields.Names) {
		r.names = fields.Names
		r.definition = definition
		r.table = covering(definition, fields.Names)
		r.positions, _ = r.table.Positions(fields.Names)
	}
	row.Definition = r.table
	row.Values = make(change.Row, len(r.table.Columns))
	if len(fields.Values) < len(row.Values) {
		row.Values = Blank(r.table)
	}
	for i, at := range r.positions {
		row.Values[at], err = row.ReadValue(&r.table.Columns[at], fields.Values[i])
		if err != nil {
			return err
		}
	}
	key, err := exactKey(row.Record, r.table)
	row.Keyed = len(key) > 0
	row.KeyValues = key
	row.ID = ID(key)
	return err
}

func exactKey(record *sink.Record, table *change.Table) (key change.Row, err error) {
	key = make(change.Row, len(record.Key.Values))
	for i, name := range record.Key.Names {
		column := table.Column(name)
		if column == nil {
			column = &change.Column{Name: name}
		}
		key[i], err = record.ReadValue(column, record.Key.Values[i])
		if err != nil {
			return nil, err
		}
	}
	return key, nil
}

// Images returns the whole rows that the source is known to have had under the row's key.
func (r *Row) Images() (images []change.Row) {
	if r.Values.Complete() && (r.Op != change.Delete || r.Stream != 0) {
		images = append(images, r.Values)
	}
	if earlier := r.Earlier(); earlier != nil && earlier.Complete() {
		images = append(images, earlier)
	}
	return images
}

// Earlier returns the row before an update, or nil if the record lacks it. A column that was not logged is Absent.
func (r *Row) Earlier() change.Row {
	if _, fits := r.Definition.Positions(r.Before.Names); !fits || len(r.Before.Names) == 0 {
		return nil
	}
	earlier := Row{Record: &sink.Record{Entry: format.Entry{Row: r.Before, ReadValue: r.ReadValue}}}
	if new(rowReader).read(&earlier, r.Definition) != nil {
		return nil
	}
	return earlier.Values
}

// covering returns a definition that has all of the named columns.
func covering(definition *change.Table, names []string) *change.Table {
	if definition == nil {
		definition = &change.Table{}
	}
	if _, complete := definition.Positions(names); complete {
		return definition
	}
	wider := definition.Clone()
	for _, name := range names {
		if wider.Column(name) == nil {
			wider.Columns = append(wider.Columns, change.Column{Name: name})
		}
	}
	return wider
}

// Blank is a row of a table with every value Absent.
func Blank(table *change.Table) change.Row {
	return slices.Repeat(change.Row{{Kind: change.Absent}}, len(table.Columns))
}
