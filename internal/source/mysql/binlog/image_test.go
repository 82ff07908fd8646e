package binlog

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/mysql/charset"
)

func unhex(text string) []byte {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return data
}

// decodeUpdate reads an update of (MEDIUMINT, VARBINARY(300), JSON, DECIMAL(14,4)) and a hidden BIGINT. Its new image has the last three.
func decodeUpdate(kind replication.EventType, data []byte) ([]change.Change, error) {
	return decodeColumns(5, kind, data)
}

// decodeColumns is decodeUpdate for an event that says it has so many columns.
func decodeColumns(count uint64, kind replication.EventType, data []byte) ([]change.Change, error) {
	d := &Decoder{charsets: make([]charset.Decoder, 4), table: &change.Table{
		Columns: []change.Column{
			change.MySQLColumn("mediumint", change.Column{}), change.MySQLColumn("varbinary", change.Column{Length: 300}),
			change.MySQLColumn("json", change.Column{}), change.MySQLColumn("decimal", change.Column{Length: 14, Scale: 4}),
		},
		Indexes: []change.Index{{Parts: []change.IndexPart{{Expression: "1"}}}},
	}}
	return d.Decode(&Rows{kind: kind, event: &replication.RowsEvent{
		Table: &replication.TableMapEvent{
			ColumnCount: 5, ColumnMeta: []uint16{0, 300, 4, 14<<8 | 4, 0},
			ColumnType: []byte{mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_LONGLONG},
		},
		ColumnCount: count, ColumnBitmap1: []byte{0xFF}, ColumnBitmap2: []byte{0xFC}, Rows: [][]any{{undecoded(data)}},
	}})
}

const (
	oldImage = "04 feffff 0200 6869 810dfb38d204d2 0100000000000000 "
	newImage = "04 02000000 0401 7ef204c72dfb2d "
)

func TestAnUpdatesImages(t *testing.T) {
	plain := unhex(oldImage + newImage)
	compressed := bytes.NewBuffer([]byte{0x81, byte(len(plain))})
	w := zlib.NewWriter(compressed)
	_, _ = w.Write(plain)
	_ = w.Close()
	for name, c := range map[string]struct {
		kind     replication.EventType
		data     []byte
		document change.Value
	}{
		"plain":            {replication.UPDATE_ROWS_EVENTv2, plain, change.TextValue("true")},
		"compressed":       {replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1, compressed.Bytes(), change.TextValue("true")},
		"a diff":           {replication.PARTIAL_UPDATE_ROWS_EVENT, unhex(oldImage + "01 01" + newImage), change.Value{Kind: change.Absent}},
		"a whole document": {replication.PARTIAL_UPDATE_ROWS_EVENT, unhex(oldImage + "01 00" + newImage), change.TextValue("true")},
		"no options":       {replication.PARTIAL_UPDATE_ROWS_EVENT, unhex(oldImage + "00" + newImage), change.TextValue("true")},
	} {
		id, bytes := change.NumberValue("-2"), change.BytesValue("hi")
		want := []change.Change{{
			Op:     change.Update,
			Before: change.Row{id, bytes, {}, change.TextValue("1234567890.1234")},
			After:  change.Row{id, bytes, c.document, change.TextValue("-1234567890.1234")},
		}}
		if got, err := decodeUpdate(c.kind, c.data); err != nil || fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, want)
		}
	}
}

func TestAnEventThatEndsEarlyIsRefused(t *testing.T) {
	whole := unhex(oldImage + newImage)
	for length := 1; length < len(whole); length++ {
		if got, err := decodeUpdate(replication.UPDATE_ROWS_EVENTv2, whole[:length]); !errors.Is(err, errDamaged) {
			t.Errorf("%d bytes give %v, %v", length, got, err)
		}
	}
}

func TestAnEventWithFewerColumnsThanItsTableIsRefused(t *testing.T) {
	if got, err := decodeColumns(3, replication.UPDATE_ROWS_EVENTv2, unhex(oldImage+newImage)); !errors.Is(err, errDamaged) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzImages(f *testing.F) {
	f.Add(unhex(oldImage + "01 00" + newImage))
	f.Fuzz(func(t *testing.T, data []byte) {
		changes, _ := decodeUpdate(replication.PARTIAL_UPDATE_ROWS_EVENT, data)
		for _, c := range changes {
			if len(c.Before) != 4 || len(c.After) != 4 {
				t.Fatalf("got %v", c)
			}
		}
	})
}
