package checkpoint

import (
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
)

// Lineage is where a table's data has come from, as of the stream's position. It holds names alone.
type Lineage struct {
	Name change.Name `json:"name"`
	// Former lists the other names of the table, and of those that it was made LIKE or shares rows with.
	Former []change.Name `json:"former,omitempty"`
	// Own lists those of them that it has had itself, and Models what the others were called when it took after them.
	Own    []change.Name `json:"own,omitempty"`
	Models []change.Name `json:"models,omitempty"`
	// Suspects lists the tables with hidden rows of which it may be a copy.
	Suspects []change.Name   `json:"suspects,omitempty"`
	Columns  []ColumnLineage `json:"columns,omitempty"`
	// New says that it appeared while capture was following the source, so its rows may be from anywhere.
	New bool `json:"new,omitempty"`
	// Reordered says that a statement has moved columns since Columns was last put in order.
	Reordered bool `json:"reordered,omitempty"`
	// Gone says that it was dropped or renamed. It is kept for the names that it hides, and as a dump may bring it back.
	Gone bool `json:"gone,omitempty"`
	// Vanished says that it is gone though no statement has said so.
	Vanished bool `json:"vanished,omitempty"`
}

// ColumnLineage is where one column's values have come from.
type ColumnLineage struct {
	Name   string   `json:"name"`
	Former []string `json:"former,omitempty"`
	// Inputs lists every name of the columns from which it is or was computed.
	Inputs []string `json:"inputs,omitempty"`
	// Suspects lists the columns whose values it may hold.
	Suspects []ColumnRef `json:"suspects,omitempty"`
	// Unsourced lists the names under which it, or an input, came with values that may be from anywhere.
	Unsourced []string `json:"unsourced,omitempty"`
	// Fresh says that only statements have named it so far, and no definition.
	Fresh bool `json:"fresh,omitempty"`
}

// ColumnRef names a column. Without a table, it is one of the same table, under any of its names.
type ColumnRef struct {
	Table  change.Name `json:"table,omitzero"`
	Column string      `json:"column"`
}

// Names lists the table's names, the present one first.
func (l *Lineage) Names() []change.Name { return append([]change.Name{l.Name}, l.Former...) }

// Names lists the column's names, the present one first.
func (c *ColumnLineage) Names() []string { return append([]string{c.Name}, c.Former...) }

// Column returns the named column, or nil. A nil lineage has none.
func (l *Lineage) Column(name string) *ColumnLineage {
	if l == nil {
		return nil
	}
	at := caseless.Index(l.Columns, name, func(c *ColumnLineage) string { return c.Name })
	if at < 0 {
		return nil
	}
	return &l.Columns[at]
}

// Clone returns a copy that shares nothing.
func (l *Lineage) Clone() *Lineage {
	clone := *l
	clone.Former = slices.Clone(l.Former)
	clone.Models = slices.Clone(l.Models)
	clone.Own = slices.Clone(l.Own)
	clone.Suspects = slices.Clone(l.Suspects)
	clone.Columns = nil
	for _, c := range l.Columns {
		c.Former = slices.Clone(c.Former)
		c.Inputs = slices.Clone(c.Inputs)
		c.Unsourced = slices.Clone(c.Unsourced)
		c.Suspects = slices.Clone(c.Suspects)
		clone.Columns = append(clone.Columns, c)
	}
	return &clone
}
