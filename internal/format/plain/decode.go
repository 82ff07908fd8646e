package plain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/problem"
)

type decoder struct {
	*Records
	// schemas holds those that were parsed, by their JSON.
	schemas map[string]*schema
	// names are the last row's, which the next one shares if it can.
	names []string
}

// document is a key or a value. Its schema is nil if it came without one.
type document struct {
	json   string
	schema *schema
}

func (d document) isNull() bool { return d.json == "null" }

var errNoObject = errors.New("the value is not a JSON object")

// Decode implements format.Decoder. A tombstone that names no row has no entry.
func (d *decoder) Decode(_ context.Context, into []format.Entry, key, value []byte) ([]format.Entry, error) {
	body, err := d.read(value, d.Schemas, "records.schemas")
	if err != nil {
		return into, fmt.Errorf("the value %w", err)
	}
	entry := format.Entry{Op: change.Update}
	switch {
	case body.isNull() && (key == nil || d.Key == KeyOffset):
		return into, nil
	case body.isNull():
		entry.Op = change.Delete
	case body.json[0] != '{':
		return into, errNoObject
	default:
		entry.Row, err = d.row(body.json)
		if err != nil {
			return into, err
		}
	}
	types := types{value: body.schema}
	entry.Key, types.key, err = d.key(key, &entry)
	if err != nil {
		return into, err
	}
	entry.ReadValue = types.read
	if d.IntoTable && entry.Op != change.Delete {
		entry.Row = withKey(entry.Row, entry.Key)
	}
	return append(into, entry), nil
}

// read checks a key or a value, and takes it out of its envelope. Its errors read on from "the value".
func (d *decoder) read(data []byte, enveloped bool, setting string) (document, error) {
	if data == nil {
		return document{json: "null"}, nil
	}
	// This also removes line breaks, which a bulk request could not hold.
	var compact bytes.Buffer
	if json.Compact(&compact, data) != nil || !utf8.Valid(data) {
		return document{}, errors.New("is not JSON in UTF-8")
	}
	whole := document{json: compact.String()}
	described, payload, isEnvelope := splitEnvelope(whole.json)
	switch {
	case whole.isNull():
		return whole, nil
	case !enveloped && isEnvelope && d.schemaOf(described) != nil:
		return document{}, problem.Errorf("set the sink's "+setting+" to true", "has Kafka Connect's schema and payload")
	case !enveloped:
		return whole, nil
	case !isEnvelope:
		return document{}, problem.Errorf("remove the sink's "+setting, "is not an object of a schema and a payload")
	case described == "null":
		return document{json: payload}, nil
	}
	s := d.schemaOf(described)
	if s == nil {
		return document{}, errors.New("has a schema that is not Kafka Connect's")
	}
	plain, err := s.resolve(payload)
	return document{plain, s}, err
}

func splitEnvelope(text string) (schema, payload string, ok bool) {
	s := jsonscan.FromString(text)
	for s.Enter('{'); s.More('}'); {
		switch s.Key() {
		case "schema":
			schema = s.Raw()
		case "payload":
			payload = s.Raw()
		default:
			return "", "", false
		}
	}
	return schema, payload, s.End() == nil && schema != "" && payload != ""
}

// schemaOf is nil for what is no schema.
func (d *decoder) schemaOf(text string) *schema {
	s, known := d.schemas[text]
	if !known {
		s = parseSchema(text)
		d.schemas[text] = s
	}
	return s
}

func (d *decoder) row(object string) (format.Fields, error) {
	row, err := members(object)
	if err != nil {
		return row, fmt.Errorf("the value %w", err)
	}
	if slices.Equal(row.Names, d.names) {
		row.Names = d.names
	}
	d.names = row.Names
	return row, nil
}

// members reads an object.
func members(object string) (fields format.Fields, _ error) {
	s := jsonscan.FromString(object)
	for s.Enter('{'); s.More('}'); {
		fields.Names = append(fields.Names, s.Key())
		fields.Values = append(fields.Values, valueOf(&s))
	}
	switch err := s.End(); {
	case err != nil:
		return fields, fmt.Errorf("cannot be read: %w", err)
	case len(fields.Names) > format.MaxColumns:
		return fields, fmt.Errorf("has more than %d members", format.MaxColumns)
	case slices.Contains(fields.Names, ""):
		return fields, errors.New("has a member without a name")
	}
	return fields, nil
}

// valueOf reads the next value. An object is a List as an array is, since a store writes that kind as it stands.
func valueOf(s *jsonscan.Scanner) change.Value {
	switch s.Peek() {
	case '"':
		return change.TextValue(s.String())
	case 'n':
		s.Null()
		return change.Value{}
	case 't', 'f':
		return change.BoolValue(s.Bool())
	case '{', '[':
		return change.Value{Kind: change.List, Data: s.Raw()}
	}
	return change.NumberValue(s.Number())
}

// withKey puts a key's values in a row, in place of those of the same names.
func withKey(row, key format.Fields) format.Fields {
	for i, name := range key.Names {
		if at := slices.Index(row.Names, name); at >= 0 {
			row.Values[at] = key.Values[i]
			continue
		}
		row.Names = append(slices.Clip(row.Names), name)
		row.Values = append(row.Values, key.Values[i])
	}
	return row
}
