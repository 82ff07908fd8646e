package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/charset"
	"github.com/binwake/binwake/internal/mysql/tabledef"
)

// Rows is one event's changes to one table, not yet decoded.
type Rows struct {
	Name     change.Name
	Origin   change.Origin
	event    *replication.RowsEvent
	kind     replication.EventType
	padsChar bool
	// fields backs Origin.Fields, which then cost no allocation of their own.
	fields [originFields]change.Field
}

// HidesCascades reports whether foreign keys may have changed other rows without row events.
func (r *Rows) HidesCascades() bool {
	const (
		checksOff      = 1 << 1
		cascadesLogged = 1 << 4 // from MySQL 9.6, the server runs cascades itself
	)
	return r.event.Flags&(checksOff|cascadesLogged) == 0 && !r.Inserts()
}

// TableVersion changes whenever the source opens the table anew, as it does after any ALTER, logged or not.
func (r *Rows) TableVersion() uint64 { return r.event.TableID }

// Width is how many columns the table had.
func (r *Rows) Width() int { return int(r.event.Table.ColumnCount) }

// Inserts reports whether the changes are new rows.
func (r *Rows) Inserts() bool { return r.event.Type() == replication.EnumRowsEventTypeInsert }

func (r *Rows) updates() bool { return r.event.ColumnBitmap2 != nil }

// Decoder decodes the row events of one definition of a table. It is not safe for concurrent use.
type Decoder struct {
	table    *change.Table
	charsets []charset.Decoder
	mariadb  bool
	values   change.Row // the last event's, kept for their room
}

// Decoder prepares for a definition.
func (s *Server) Decoder(ctx context.Context, table *change.Table) (*Decoder, error) {
	charsets, err := s.Charsets.Decoders(ctx, table.Columns)
	return &Decoder{table: table, charsets: charsets, mariadb: s.Catalog.MariaDB}, err
}

// Table is the definition that the Decoder was made for.
func (d *Decoder) Table() *change.Table { return d.table }

// Decode returns an event's changes, or an error if the event does not fit the definition.
func (d *Decoder) Decode(rows *Rows) ([]change.Change, error) {
	if err := d.check(rows.event.Table); err != nil {
		return nil, err
	}
	values, err := d.readValues(rows)
	if err != nil {
		return nil, err
	}
	width := len(d.table.Columns)
	next := func() change.Row {
		image := values[:width:width]
		values = values[width:]
		return image
	}
	count := len(values) / width
	if rows.updates() {
		count /= 2
	}
	changes := make([]change.Change, count)
	for i := range changes {
		c := &changes[i]
		c.Origin = rows.Origin
		c.Origin.Row = i
		switch {
		case rows.Inserts():
			c.Op = change.Insert
			c.After = next()
		case rows.updates():
			c.Op = change.Update
			c.Before = next()
			c.After = next()
		default:
			c.Op = change.Delete
			c.Before = next()
		}
		// No reader gets the value that a virtual column had under the writer's PAD_CHAR_TO_FULL_LENGTH.
		for at := 0; at < len(c.After) && rows.padsChar; at++ {
			if column := &d.table.Columns[at]; column.Native.Generated != "" && !column.Native.Stored {
				c.After[at] = change.Value{Kind: change.Absent}
			}
		}
	}
	return changes, nil
}

// readValues returns all of an event's images in one row.
func (d *Decoder) readValues(rows *Rows) (change.Row, error) {
	r, values := d.imagesOf(rows), d.values[:0]
	for r.err == nil && len(r.data) > 0 {
		left, start := len(r.data), len(values)
		values = r.appendImage(values, rows.event.ColumnBitmap1, nil, nil)
		if rows.updates() && r.err == nil {
			var diffs bitmap
			if rows.kind == replication.PARTIAL_UPDATE_ROWS_EVENT {
				diffs = r.diffs()
			}
			values = r.appendImage(values, rows.event.ColumnBitmap2, diffs, values[start:])
		}
		if len(r.data) == left { // it has no columns, and would never end
			r.fail()
		}
	}
	exact := slices.Clone(values)
	clear(values) // or they would keep the event in memory
	d.values = values
	return exact, r.err
}

// check holds a table map against the definition.
func (d *Decoder) check(m *replication.TableMapEvent) error {
	columns := d.table.Columns
	// Indexes on expressions, and MariaDB's long unique ones, add hidden columns at the end.
	hides := func(x change.Index) bool {
		return slices.Contains(x.Columns(), "") || d.mariadb && x.Kind == change.Unique
	}
	if n := int(m.ColumnCount); n < len(columns) || n > len(columns) && !slices.ContainsFunc(d.table.Indexes, hides) {
		return fmt.Errorf("the binlog has %d columns where %d were expected", n, len(columns))
	}
	for i := range columns {
		c := &columns[i]
		// Only binlog_row_metadata = FULL logs the names.
		otherName := i < len(m.ColumnName) && !caseless.Equal(string(m.ColumnName[i]), c.Name)
		if otherName || !storedAs(c, m.ColumnType[i], m.ColumnMeta[i]) {
			return fmt.Errorf("the binlog's column %d is not %s of type %s", i+1, c.Name, c.Native.Type)
		}
	}
	return nil
}

// fixedBytes is the length of a type that the binlog stores as CHAR.
func fixedBytes(c *change.Column) int {
	switch c.Native.Type {
	case "uuid", "inet6":
		return 16
	case "inet4":
		return 4
	case "char", "binary":
		return int(tabledef.MaxBytes(c))
	}
	return 0
}

// storedAs reports whether a table map's type and metadata are what a column would have.
func storedAs(c *change.Column, code byte, meta uint16) bool {
	high, low := int(meta>>8), int(meta&0xFF)
	switch code {
	case mysql.MYSQL_TYPE_TINY:
		return c.Native.Type == "tinyint"
	case mysql.MYSQL_TYPE_SHORT:
		return c.Native.Type == "smallint"
	case mysql.MYSQL_TYPE_INT24:
		return c.Native.Type == "mediumint"
	case mysql.MYSQL_TYPE_LONG:
		return c.Native.Type == "int"
	case mysql.MYSQL_TYPE_LONGLONG:
		return c.Native.Type == "bigint"
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return c.Native.Type == "decimal" && c.Length == high && c.Scale == low
	case mysql.MYSQL_TYPE_FLOAT:
		return c.Native.Type == "float"
	case mysql.MYSQL_TYPE_DOUBLE:
		return c.Native.Type == "double"
	case mysql.MYSQL_TYPE_BIT:
		return c.Native.Type == "bit" && c.Length == 8*high+low
	case mysql.MYSQL_TYPE_YEAR:
		return c.Native.Type == "year"
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_NEWDATE:
		return c.Native.Type == "date"
	case mysql.MYSQL_TYPE_TIME2: // the older TIME is left out, as go-mysql loses its sign
		return c.Native.Type == "time" && c.Scale == low
	case mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_DATETIME:
		return c.Native.Type == "datetime" && c.Scale == low
	case mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_TIMESTAMP:
		return c.Native.Type == "timestamp" && c.Scale == low
	case mysql.MYSQL_TYPE_VARCHAR:
		return (c.Native.Type == "varchar" || c.Native.Type == "varbinary") && tabledef.MaxBytes(c) == int64(meta)
	case mysql.MYSQL_TYPE_BLOB:
		isLarge := strings.HasSuffix(c.Native.Type, "text") || strings.HasSuffix(c.Native.Type, "blob")
		return isLarge && tabledef.MaxBytes(c) == 1<<(8*low)-1
	case mysql.MYSQL_TYPE_JSON:
		return c.Native.Type == "json"
	case mysql.MYSQL_TYPE_GEOMETRY:
		return c.Type == change.Geometry
	case mysql.MYSQL_TYPE_VECTOR:
		return c.Native.Type == "vector"
	case mysql.MYSQL_TYPE_STRING:
		if isLabel(meta) {
			return (byte(high) == mysql.MYSQL_TYPE_ENUM) == (c.Native.Type == "enum") && len(c.Members) > 0
		}
		length := charBytes(meta)
		return fixedBytes(c) == length && (length > 0 || c.Native.Type == "char" || c.Native.Type == "binary")
	}
	return false
}
