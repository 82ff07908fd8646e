package format

import (
	"context"
	"errors"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/problem"
)

// Decoder reads one format's records. It is not safe for concurrent use.
type Decoder interface {
	// Decode appends the record's entries. They may refer to key and value, which must not change.
	// With an error it may still append one entry, which holds what could be read.
	//
	// An error makes the record a dead letter, unless IsTemporary holds for it. A caller that cannot
	// wait passes a context that has ended, and calls again with a live one if that fails.
	Decode(ctx context.Context, into []Entry, key, value []byte) ([]Entry, error)
}

// Entry is one change or marker, as a record carries it.
type Entry struct {
	// Table is empty if the record does not name one.
	Table change.Name
	Stamp change.Stamp
	// Time is a native record's: when the source committed the change or capture read the row, in Unix milliseconds.
	Time int64
	// Marker is set in place of the fields below.
	Marker *change.Marker
	Op     change.Op
	// Key is empty for a table without one.
	Key Fields
	// Row is the row afterwards; for a delete, what the record holds of the row before.
	Row Fields
	// Before is the row before an update, in a native record.
	Before Fields
	// Moved says that a delete is the first half of a change of key.
	Moved bool
	// Sinks are those that the row was read for.
	Sinks change.Sinks
	// ReadValue reads the values of Key, Row and Before, which are still as JSON gave them.
	ReadValue ValueReader
	// Definition is what another tool's record says of its table, if it says anything.
	// Entries with the same one share it.
	Definition *change.Table
}

// Fields is named values. Entries with the same columns share one Names.
type Fields struct {
	Names  []string
	Values change.Row
}

// ValueReader turns a value from a record into the exact value for a column.
type ValueReader func(column *change.Column, v change.Value) (change.Value, error)

// Unlike is the error for a record that is not in the format which a sink reads.
func Unlike(name string) error {
	return problem.Errorf(
		"keep other producers off the topic, or in a configuration without a source set format to that of the records",
		"the value is not a change in the %s format, which this sink reads", name)
}

// ErrTruncate stands for another tool's record of a TRUNCATE. It is on one partition only, so
// nothing tells which rows of the others came before it.
var ErrTruncate = problem.Errorf("empty the target's table and run a resync",
	"the source table was truncated, which this format does not order among the rows")

// RowHead is the members that Maxwell's and Canal's records both have, beside their rows.
type RowHead struct {
	Table change.Name
	Type  string
}

// ReadMember reads a member's value if it is part of the head, and else passes over it.
func (h *RowHead) ReadMember(member string, s *jsonscan.Scanner) {
	switch member {
	case "database":
		h.Table.Database = s.String()
	case "table":
		h.Table.Table = s.String()
	case "type":
		h.Type = s.String()
	default:
		s.Raw()
	}
}

// AppendRow appends the entry of a record that has its key within its row, and in old the values
// that an update replaced. If the key is among those, a delete of the old key comes first.
func AppendRow(into []Entry, entry Entry, keyNames []string, old Fields) ([]Entry, error) {
	entry.Key = Fields{Names: keyNames, Values: make(change.Row, len(keyNames))}
	oldKey := Fields{Names: keyNames, Values: make(change.Row, len(keyNames))}
	for i, name := range keyNames {
		now, ok := entry.Row.Get(name)
		if !ok {
			return into, errors.New("the row lacks a column of its key")
		}
		entry.Key.Values[i] = now
		oldKey.Values[i] = now
		if was, ok := old.Get(name); ok {
			oldKey.Values[i] = was
		}
	}
	if !slices.Equal(oldKey.Values, entry.Key.Values) {
		into = append(into, Entry{Table: entry.Table, Op: change.Delete, Key: oldKey, ReadValue: entry.ReadValue})
	}
	return append(into, entry), nil
}
