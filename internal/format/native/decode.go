package native

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/problem"
)

// ErrNewerFormat marks a record that only a later release can read.
var ErrNewerFormat error = &format.TemporaryError{
	Cause: problem.Errorf("upgrade the sink", "the record is in a newer format than this binwake reads"),
}

// Decoder reads native records.
type Decoder struct {
	// InPlace lets it write over a value, which spares a copy of each text that has escapes.
	InPlace bool

	key, before, after format.FieldReader
}

// Decode implements format.Decoder. A key with no value is a delete, as everywhere in Kafka.
func (d *Decoder) Decode(_ context.Context, into []format.Entry, key, value []byte) ([]format.Entry, error) {
	into = append(into, format.Entry{ReadValue: ReadValue})
	entry := &into[len(into)-1]
	if value == nil {
		entry.Op = change.Delete
		return into, d.readKey(entry, key)
	}
	var before format.Fields
	var refused string
	s := jsonscan.New(value)
	if d.InPlace {
		s = jsonscan.Consume(value)
	}
	// Members in the Encoder's order are read without looking their names up.
	s.Enter('{')
	versioned := s.Literal(`"binwake":2,"op":`)
	if versioned {
		entry.Op = change.Op(s.String())
	}
	if s.Literal(`,"before":`) {
		before = d.before.Read(&s)
	}
	if s.Literal(`,"after":`) {
		entry.Row = d.after.Read(&s)
	}
	if s.Literal(`,"source":`) {
		readSource(&s, entry)
	}
	if s.Literal(`,"ts_ms":`) {
		s.Raw()
	}
	for s.More('}') {
		switch s.Key() {
		case "binwake":
			versioned = true
			if s.Int() > Format {
				s.Fail(ErrNewerFormat)
			}
		case "op":
			entry.Op = change.Op(s.String())
		case "after":
			entry.Row = d.after.Read(&s)
		case "moved":
			entry.Moved = s.Raw() == "true"
		case "before":
			before = d.before.Read(&s)
		case "source":
			readSource(&s, entry)
		case "marker":
			if json.Unmarshal([]byte(s.Raw()), &entry.Marker) != nil {
				s.Fail(errors.New("the marker is malformed"))
			}
		case refusedKey:
			refused = s.String()
		default:
			s.Raw()
		}
	}
	if err := s.End(); err != nil {
		entry.Marker = nil
		return into, err
	}
	if !versioned {
		*entry = format.Entry{}
		return into, format.Unlike("native")
	}
	if entry.Op == markerOp {
		return into, checkMarker(entry)
	}
	entry.Marker = nil
	if entry.Op == change.Delete {
		entry.Row = before
	} else {
		entry.Before = before
	}
	if err := d.readKey(entry, key); err != nil {
		return into, err
	}
	return into, checkChange(entry, refused)
}

func (d *Decoder) readKey(entry *format.Entry, key []byte) error {
	if len(key) == 0 {
		return nil
	}
	s := jsonscan.New(key)
	fields := d.key.Read(&s)
	if err := s.End(); err != nil {
		return fmt.Errorf("the key is %w", err)
	}
	entry.Key = fields
	return nil
}

func readSource(s *jsonscan.Scanner, entry *format.Entry) {
	s.Enter('{')
	if s.Literal(`"db":`) {
		entry.Table.Database = s.String()
	}
	if s.Literal(`,"table":`) {
		entry.Table.Table = s.String()
	}
	if s.Literal(`,"ts_ms":`) {
		entry.Time = s.Int()
	}
	for _, member := range []string{`,"file":`, `,"pos":`, `,"gtid":`} {
		if s.Literal(member) {
			s.Raw()
		}
	}
	if s.Literal(`,"stream":`) {
		entry.Stamp.Stream = s.Int()
	}
	if s.Literal(`,"sequence":`) {
		entry.Stamp.Sequence = s.Int()
	}
	if s.Literal(`,"version":`) {
		entry.Stamp.Version = s.Int()
	}
	if s.Literal(`,"change":`) {
		entry.Stamp.Change = s.Int()
	}
	for s.More('}') {
		switch s.Key() {
		case "db":
			entry.Table.Database = s.String()
		case "table":
			entry.Table.Table = s.String()
		case "stream":
			entry.Stamp.Stream = s.Int()
		case "sequence":
			entry.Stamp.Sequence = s.Int()
		case "serial":
			entry.Stamp.Sequence, entry.Stamp.Compacted = s.Int(), true
		case "version":
			entry.Stamp.Version = s.Int()
		case "sinks":
			for s.Enter('['); s.More(']'); {
				entry.Sinks = append(entry.Sinks, s.String())
			}
		case "change":
			entry.Stamp.Change = s.Int()
		case "ts_ms":
			entry.Time = s.Int()
		default:
			s.Raw()
		}
	}
}

func checkChange(entry *format.Entry, refused string) error {
	switch {
	case refused != "":
		return errors.New(refused)
	case entry.Op == change.Delete:
		return nil
	case entry.Op != change.Insert && entry.Op != change.Update && entry.Op != change.Read:
		return errors.New("op is not c, u, d or r")
	case len(entry.Row.Names) == 0:
		return errors.New("the record has no row in after")
	}
	return nil
}

func checkMarker(entry *format.Entry) error {
	marker := entry.Marker
	entry.Marker = nil
	hasTable := marker != nil && marker.Table != nil && len(marker.Table.Columns) > 0
	if !hasTable || marker.Version != entry.Stamp.Version || marker.Partitions < 1 {
		return errors.New("the marker lacks its table, version or partitions")
	}
	if _, ok := marker.Table.Positions(marker.Table.Key); !ok {
		return errors.New("the marker's key names a column that its table lacks")
	}
	misfit := func(scope change.Scope) bool { return !scope.Fits(marker.Table) }
	if marker.Scope != nil && misfit(*marker.Scope) || slices.ContainsFunc(marker.Pending, misfit) {
		return errors.New("the marker's scope does not fit its table")
	}
	entry.Marker = marker
	return nil
}

// ReadValue is the format's ValueReader: only the column tells base64 from text.
func ReadValue(column *change.Column, v change.Value) (change.Value, error) {
	if !column.Admits(v.Kind) {
		return v, fmt.Errorf("column %s is of type %s, and its value is a boolean, an array or not finite", column.Name, column.Type)
	}
	if v.Kind != change.Text || !column.HoldsBytes() {
		return v, nil
	}
	raw, err := format.DecodeBase64(v.Data)
	if err != nil {
		return v, fmt.Errorf("column %s is binary, and its value is not base64", column.Name)
	}
	return change.BytesValue(raw), nil
}
