package binlog

import (
	"errors"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binwake/binwake/internal/change"
)

// A rows event holds images one after another: one for each row, or for an update two. An image is a bitmap of
// its NULLs and then its other values. go-mysql would put each value on the heap, which took a quarter of
// capture's time, so the images are read here.

// errDamaged says no more, as the rest would be rows' values.
var errDamaged = errors.New("a row event cannot be decoded")

// images reads those of one event.
type images struct {
	*Decoder
	event *replication.RowsEvent
	whole []byte
	data  []byte // what is left of whole
	// text backs the values that are not stored as text.
	text []byte
	err  error
}

// undecoded stands in a rows event's Rows until Decoder needs them, as most tables may not be captured.
type undecoded []byte

func deferRows(event *replication.RowsEvent, data []byte) error {
	start, err := event.DecodeHeader(data)
	event.Rows = [][]any{{undecoded(data[start:])}}
	return err
}

func (d *Decoder) imagesOf(rows *Rows) images {
	r := images{Decoder: d, event: rows.event, data: rows.event.Rows[0][0].(undecoded)}
	switch rows.kind {
	case replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1, replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1,
		replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1:
		r.data, r.err = mysql.DecompressMariadbData(r.data)
	}
	r.whole = r.data
	return r
}

// take returns the next bytes. If the event is too short it fails, and returns zeros enough for any fixed size.
func (r *images) take(n int) []byte {
	if n > len(r.data) {
		r.fail()
		return make([]byte, min(n, 1<<16))
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

func (r *images) fail() {
	r.err = errDamaged
	r.data = nil
}

// diffs reads what opens the new image of a partial update: a bit for each JSON column whose value is a diff.
func (r *images) diffs() bitmap {
	const partialJSON = 1
	if r.take(1)[0]&partialJSON == 0 {
		return nil
	}
	return r.take(bytesFor(int(r.event.Table.JsonColumnCount())))
}

// appendImage appends the definition's columns. One that the image lacks is Absent, or what it is in the row before.
func (r *images) appendImage(values change.Row, present, diffs bitmap, before change.Row) change.Row {
	m := r.event.Table
	if r.event.ColumnCount < m.ColumnCount {
		r.fail()
		return values
	}
	nulls := bitmap(r.take(bytesFor(present.count(len(m.ColumnType)))))
	stored, documents := 0, 0
	for at, code := range m.ColumnType {
		isDiff := false
		if code == mysql.MYSQL_TYPE_JSON {
			isDiff = diffs != nil && diffs.has(documents)
			documents++
		}
		isOwn := at < len(r.table.Columns) // the others are hidden ones
		v := change.Value{Kind: change.Absent}
		switch {
		case !present.has(at) && isOwn && before != nil:
			v = before[at]
		case !present.has(at):
		case nulls.has(stored):
			v = change.Value{}
			stored++
		default:
			cell := r.cell(code, m.ColumnMeta[at])
			if isOwn && !isDiff && r.err == nil {
				v = r.value(at, code, cell)
			}
			stored++
		}
		if isOwn {
			values = append(values, v)
		}
	}
	return values
}

// cell takes the bytes of one value, without its length.
func (r *images) cell(code byte, meta uint16) []byte {
	high, low := int(meta>>8), int(meta&0xFF)
	switch code {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_YEAR:
		return r.take(1)
	case mysql.MYSQL_TYPE_SHORT:
		return r.take(2)
	case mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_NEWDATE, mysql.MYSQL_TYPE_TIME:
		return r.take(3)
	case mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_TIMESTAMP:
		return r.take(4)
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_DATETIME:
		return r.take(8)
	case mysql.MYSQL_TYPE_TIME2:
		return r.take(3 + (low+1)/2)
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		return r.take(4 + (low+1)/2)
	case mysql.MYSQL_TYPE_DATETIME2:
		return r.take(5 + (low+1)/2)
	case mysql.MYSQL_TYPE_BIT:
		return r.take(bytesFor(8*high + low))
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return r.take(decimalBytes(high-low) + decimalBytes(low))
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR:
		return r.counted(low)
	case mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_VAR_STRING:
		return r.upTo(int(meta))
	case mysql.MYSQL_TYPE_STRING:
		if isLabel(meta) {
			return r.take(low)
		}
		return r.upTo(charBytes(meta))
	case mysql.MYSQL_TYPE_NULL:
	default:
		r.fail()
	}
	return nil
}

// counted takes a value that follows its length, which has some bytes.
func (r *images) counted(lengthBytes int) []byte {
	return r.take(int(mysql.FixedLengthInt(r.take(min(lengthBytes, 4)))))
}

// upTo takes a value of a column with a longest length.
func (r *images) upTo(longest int) []byte {
	if longest < 256 {
		return r.counted(1)
	}
	return r.counted(2)
}

// isLabel reports whether a column that is logged as CHAR is an ENUM or a SET.
func isLabel(meta uint16) bool {
	return byte(meta>>8) == mysql.MYSQL_TYPE_ENUM || byte(meta>>8) == mysql.MYSQL_TYPE_SET
}

// charBytes is the length of a CHAR, two bits of which are folded into its type's byte.
func charBytes(meta uint16) int { return int(meta&0xFF) | (int(meta>>8)&0x30^0x30)<<4 }

// bitmap has its first bit in the lowest of its first byte.
type bitmap []byte

func bytesFor(bits int) int { return (bits + 7) / 8 }

func (b bitmap) has(at int) bool { return b[at/8]&(1<<(at%8)) != 0 }

// count is how many of its first bits are set.
func (b bitmap) count(first int) (n int) {
	for _, eight := range b[:first/8] {
		n += bits.OnesCount8(eight)
	}
	if rest := first % 8; rest > 0 {
		n += bits.OnesCount8(b[first/8] << (8 - rest))
	}
	return n
}
