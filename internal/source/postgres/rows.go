package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/pgtext"
	"github.com/binwake/binwake/internal/source"
	"github.com/binwake/binwake/internal/source/postgres/pgoutput"
)

// relation is a table as the stream last described it.
type relation struct {
	*pgoutput.Relation
	// partitions holds those whose changes have come under its name. Each has a replica identity of its own.
	partitions map[uint32]*pgoutput.Relation
	// arrived lists those of them that the definition may lack.
	arrived []uint32
	// binding is nil until the stream has held the description against the catalog.
	binding *binding
}

func (r *relation) addPartition(partition *pgoutput.Relation) {
	if r.partitions == nil {
		r.partitions = map[uint32]*pgoutput.Relation{}
	}
	r.partitions[partition.OID] = partition
	if !slices.Contains(r.arrived, partition.OID) {
		r.arrived = append(r.arrived, partition.OID)
	}
	r.binding = nil
}

func (r *relation) name() change.Name { return change.Name{Database: r.Schema, Table: r.Name} }

// identities lists the relations of which a change may have the old row.
func (r *relation) identities() (all []*pgoutput.Relation) {
	for _, partition := range r.partitions {
		all = append(all, partition)
	}
	if all == nil {
		all = append(all, r.Relation)
	}
	return all
}

// staysFull reports whether the descriptions since the last binding all have the whole row as their identity.
func (r *relation) staysFull(table *catalog.Physical) bool {
	if !table.Partitioned {
		return r.Full
	}
	return !slices.ContainsFunc(r.arrived, func(oid uint32) bool { return !r.partitions[oid].Full })
}

// decoder reads the rows of one relation under one definition.
type decoder struct {
	definition *change.Table
	// cells follows the relation's columns.
	cells []cellDecoder
	// blank is a row of which nothing is known.
	blank change.Row
	// wholeOld says that an old row is whole. Otherwise a NULL in it may stand for any value.
	wholeOld bool
}

type cellDecoder struct {
	at     int // in the definition
	column *change.Column
	parse  pgtext.Parse
	// steady says that an update without an old row has left the column as it was.
	steady bool
}

// newDecoder returns nil unless a definition has exactly a relation's columns, besides generated ones.
func newDecoder(r *relation, definition *change.Table) *decoder {
	absent := change.Row{{Kind: change.Absent}}
	d := &decoder{definition: definition, blank: slices.Repeat(absent, len(definition.Columns))}
	identities := r.identities()
	// Of a partition's change, the server tells whether the old row is whole by the root's identity, which may be wrong.
	// And a partition that has had no change for a while may be described as it no longer is.
	physical := catalog.Describe(definition)
	d.wholeOld = physical.Full && physical.Partitioned ||
		!slices.ContainsFunc(identities, func(identity *pgoutput.Relation) bool { return !identity.Full })
	attributes := physical.Columns
	for at := range definition.Columns {
		c := &definition.Columns[at]
		if len(d.cells) == len(r.Columns) || r.Columns[len(d.cells)].Name != c.Name {
			if c.Native.Generated == "" {
				return nil
			}
			continue
		}
		if at < len(attributes) && !hasType(attributes[at], r.Columns[len(d.cells)]) {
			return nil
		}
		lacks := func(identity *pgoutput.Relation) bool { return !identifiesBy(identity, c.Name) }
		d.cells = append(d.cells, cellDecoder{at, c, pgtext.Parser(c), !slices.ContainsFunc(identities, lacks)})
	}
	if len(d.cells) != len(r.Columns) {
		return nil
	}
	return d
}

func hasType(attribute catalog.Attribute, column pgoutput.Column) bool {
	return attribute.Type == column.Type && attribute.Modifier == column.Modifier
}

func identifiesBy(r *pgoutput.Relation, name string) bool {
	return slices.ContainsFunc(r.Columns, func(c pgoutput.Column) bool { return c.Name == name && c.Identity })
}

// decode fails with source.ErrMisfit if a value is not one that the definition allows.
func (d *decoder) decode(m *pgoutput.Message, origin change.Origin) (c change.Change, err error) {
	c = change.Change{Op: change.Delete, Origin: origin}
	if len(m.Old) > 0 {
		c.Before, err = d.row(m.Old, d.wholeOld)
	}
	if err != nil || m.Kind == pgoutput.Delete {
		return c, err
	}
	c.Op = change.Insert
	c.After, err = d.row(m.New, true)
	if err != nil || m.Kind == pgoutput.Insert {
		return c, err
	}
	c.Op = change.Update
	if c.Before != nil {
		d.fillUnchanged(m.New, &c)
		return c, nil
	}
	c.Before = slices.Clone(d.blank)
	for _, cell := range d.cells {
		if cell.steady {
			c.Before[cell.at] = c.After[cell.at]
		}
	}
	return c, nil
}

// fillUnchanged takes the values that an update has left out from its old row, as far as that has them.
func (d *decoder) fillUnchanged(cells []pgoutput.Cell, c *change.Change) {
	for i, cell := range cells {
		if cell.Unchanged {
			c.After[d.cells[i].at] = c.Before[d.cells[i].at]
		}
	}
}

func (d *decoder) row(cells []pgoutput.Cell, whole bool) (change.Row, error) {
	if len(cells) != len(d.cells) {
		return nil, source.ErrMisfit
	}
	row := slices.Clone(d.blank)
	for i := range cells {
		cell, into := &cells[i], &d.cells[i]
		switch {
		case cell.Unchanged, cell.Null && !whole:
		case cell.Null && !into.column.Nullable:
			return nil, source.ErrMisfit
		case cell.Null:
			row[into.at] = change.Value{}
		default:
			value, err := into.parse(cell.Text)
			if errors.Is(err, pgtext.ErrForm) || !pgtext.HasLabels(into.column, value) {
				return nil, source.ErrMisfit
			}
			row[into.at] = value
		}
	}
	return row, nil
}

// rowEvent implements source.Rows for the message in hand.
type rowEvent struct {
	pass     *pass
	relation *relation
	name     change.Name
	// decoded is the change under definition, which may be nil.
	definition *change.Table
	decoded    [1]change.Change
}

func (e *rowEvent) Table() change.Name { return e.name }

func (e *rowEvent) Decode(_ context.Context, definition *change.Table) ([]change.Change, error) {
	if definition == e.definition {
		return e.decoded[:], nil
	}
	d := newDecoder(e.relation, definition)
	if d == nil {
		return nil, source.ErrMisfit
	}
	c, err := d.decode(&e.pass.message, e.pass.origin)
	return []change.Change{c}, err
}

func (e *rowEvent) Inserts() bool      { return e.pass.message.Kind == pgoutput.Insert }
func (e *rowEvent) Width() int         { return len(e.relation.Columns) }
func (*rowEvent) HidesCascades() bool  { return false }
func (*rowEvent) TableVersion() uint64 { return 0 }

func (e *rowEvent) Start() source.Position {
	start := e.pass.at
	start.Changes--
	return start.position()
}
