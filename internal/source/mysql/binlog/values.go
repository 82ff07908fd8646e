package binlog

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binwake/binwake/internal/change"
)

// value turns a cell into its column's exact value.
func (r *images) value(at int, code byte, cell []byte) change.Value {
	c := &r.table.Columns[at]
	switch code {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG:
		return r.integer(c, cell)
	case mysql.MYSQL_TYPE_BIT:
		return r.natural(mysql.BFixedLengthInt(cell))
	case mysql.MYSQL_TYPE_YEAR:
		if cell[0] == 0 {
			return r.natural(0)
		}
		return r.natural(1900 + uint64(cell[0]))
	case mysql.MYSQL_TYPE_FLOAT:
		return change.FloatValue(float64(math.Float32frombits(binary.LittleEndian.Uint32(cell))), 32)
	case mysql.MYSQL_TYPE_DOUBLE:
		return change.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(cell)), 64)
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_NEWDATE, mysql.MYSQL_TYPE_TIMESTAMP:
		return change.TextValue(r.keep(appendTemporal(r.room(), c, mysql.FixedLengthInt(cell))))
	case mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_TIMESTAMP2:
		return change.TextValue(r.keep(appendTemporal(r.room(), c, mysql.BFixedLengthInt(cell))))
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return change.TextValue(r.keep(appendDecimal(r.room(), c, cell)))
	case mysql.MYSQL_TYPE_DATETIME:
		return change.TextValue(r.byLibrary(replication.RowsEvent{}, at, cell))
	case mysql.MYSQL_TYPE_TIME2:
		text := r.byLibrary(replication.RowsEvent{}, at, cell)
		if c.Scale > 0 && !strings.Contains(text, ".") {
			text += "." + strings.Repeat("0", c.Scale)
		}
		return change.TextValue(text)
	case mysql.MYSQL_TYPE_JSON:
		// Only the parser's own event has the setting by which documents are written as MySQL does.
		return change.TextValue(wrapOpaque(asMySQLPrints(r.byLibrary(*r.event, at, cell)), cell))
	}
	raw := unsafe.String(unsafe.SliceData(cell), len(cell)) // an event's buffer is never reused
	switch c.Type {
	case change.String:
		return r.charsets[at](raw)
	case change.Enum, change.Set:
		return c.Label(mysql.FixedLengthInt(cell))
	case change.Binary, change.Geometry:
		// The binlog drops BINARY's trailing zeros.
		return change.BytesValue(raw + strings.Repeat("\x00", max(0, fixedBytes(c)-len(raw))))
	}
	return change.TextValue(raw)
}

// integer goes by the definition's sign, since the binlog may not have one.
func (r *images) integer(c *change.Column, cell []byte) change.Value {
	bits := mysql.FixedLengthInt(cell)
	if c.Unsigned {
		return r.natural(bits)
	}
	unused := 64 - 8*len(cell)
	return change.NumberValue(r.keep(strconv.AppendInt(r.room(), int64(bits<<unused)>>unused, 10)))
}

func (r *images) natural(n uint64) change.Value {
	return change.NumberValue(r.keep(strconv.AppendUint(r.room(), n, 10)))
}

// room returns an empty slice that holds any number or date, and keep takes what was appended to it.
// The blocks are small, since a key that is remembered keeps its block.
func (r *images) room() []byte {
	if cap(r.text) < 72 {
		r.text = make([]byte, 0, 384)
	}
	return r.text
}

func (r *images) keep(text []byte) string {
	r.text = text[len(text):]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// byLibrary has go-mysql write the cell that was taken last as text, by giving it an event of that one value.
func (r *images) byLibrary(one replication.RowsEvent, at int, cell []byte) string {
	m := r.event.Table
	one.Table = &replication.TableMapEvent{ColumnCount: 1, ColumnType: m.ColumnType[at:][:1], ColumnMeta: m.ColumnMeta[at:][:1]}
	one.ColumnCount = 1
	one.ColumnBitmap1 = []byte{1}
	one.ColumnBitmap2 = []byte{0}
	stored := len(cell)
	if m.ColumnType[at] == mysql.MYSQL_TYPE_JSON {
		stored += min(int(m.ColumnMeta[at]&0xFF), 4) // its length
	}
	// An image opens with a bitmap of its NULLs. The byte before the value is borrowed for that, as a document
	// may be too large to copy. Nobody else has the event's bytes until all of it is decoded.
	end := len(r.whole) - len(r.data)
	image := r.whole[end-stored-1 : end]
	borrowed := image[0]
	image[0] = 0
	err := one.DecodeData(0, image)
	image[0] = borrowed
	if err != nil {
		r.fail()
		return ""
	}
	text, _ := one.Rows[0][0].(string) // an empty document is none
	return text
}

// needlessEscapes are those that go-mysql's JSON library adds, for the sake of HTML.
var needlessEscapes = map[string]string{
	`\u003c`: "<", `\u003e`: ">", `\u0026`: "&", `\u2028`: "\u2028", `\u2029`: "\u2029", `\u0008`: `\b`, `\u000c`: `\f`,
}

// asMySQLPrints gives go-mysql's compact JSON the spaces and escapes that SELECT returns.
func asMySQLPrints(compact string) string {
	if compact == "" { // what INSERT IGNORE stores for NULL in a NOT NULL column
		return "null"
	}
	var out strings.Builder
	out.Grow(len(compact) + len(compact)/8)
	quoted := false
	for i := 0; i < len(compact); i++ {
		switch c := compact[i]; {
		case c == '\\':
			if plain, ok := needlessEscapes[compact[i:min(i+6, len(compact))]]; ok {
				out.WriteString(plain)
				i += 5
			} else {
				out.WriteString(compact[i:min(i+2, len(compact))])
				i++
			}
		case !quoted && (c == ',' || c == ':'):
			out.WriteByte(c)
			out.WriteByte(' ')
		default:
			quoted = quoted != (c == '"')
			out.WriteByte(c)
		}
	}
	return out.String()
}
