package control

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/capture/transform"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/sink"
)

// sourceKeys returns the source's keys for those that a sink was given. It leaves out any that the source cannot have.
func (c *Control) sourceKeys(ctx context.Context, o *observation, published []change.Row) ([]change.Row, error) {
	state, err := c.lineageState(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := transform.New(o.table.Definition, c.settingsOf(state, o))
	if err != nil {
		return nil, nil //nolint:nilerr // capture holds the table, and reads all of it afterwards
	}
	return plan.SourceKeys(published), nil
}

// publishedKeys lists some of the source's keys as any of some sinks is given them.
func (c *Control) publishedKeys(ctx context.Context, sinks []*observation, source []change.Row) (texts []string, _ error) {
	if len(source) == 0 {
		return nil, nil
	}
	state, err := c.lineageState(ctx)
	if err != nil {
		return nil, err
	}
	for _, o := range sinks {
		if o.table.Definition == nil || len(o.table.Definition.Key) != len(source[0]) {
			continue
		}
		if plan, err := transform.New(o.table.Definition, c.settingsOf(state, o)); err == nil {
			for _, key := range plan.PublishedKeys(source) {
				texts = append(texts, sink.KeyText(key))
			}
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts), nil
}

// parseKey reads one of the source's keys that a user typed.
func (c *Control) parseKey(table *change.Table, text string) (change.Row, error) {
	fields := []string{text}
	if len(table.Key) > 1 {
		fields, _ = csv.NewReader(strings.NewReader(text)).Read()
		if len(fields) != len(table.Key) {
			return nil, fmt.Errorf("the key is (%s); give that many values, separated by commas",
				strings.Join(table.Key, ", "))
		}
	}
	key := make(change.Row, len(fields))
	for i, field := range fields {
		switch table.Column(table.Key[i]).Type {
		case change.Integer, change.Float, change.Double, change.Bit, change.Year:
			key[i] = change.NumberValue(strings.TrimSpace(field))
		default:
			key[i] = change.TextValue(field)
		}
	}
	return c.exactKey(table, key)
}

// parseRecordKey returns a record's key, or nil if it is not a key of the table.
func (c *Control) parseRecordKey(text []byte, table *change.Table) change.Row {
	s := jsonscan.New(text)
	fields := new(format.FieldReader).Read(&s)
	if s.End() != nil || len(fields.Names) == 0 || !slices.Equal(fields.Names, table.Key) {
		return nil
	}
	key, _ := c.exactKey(table, fields.Values)
	return key
}

// spelledAlike reports whether every format writes a column's values in the same way.
func spelledAlike(c *change.Column) bool {
	return c.Type == change.Integer || c.Type == change.String
}

// exactKey reads a key as a record spells it, and checks that a request can carry it and the source can look for it.
func (c *Control) exactKey(table *change.Table, key change.Row) (_ change.Row, err error) {
	for i := range key {
		column := table.Column(table.Key[i])
		key[i], err = native.ReadValue(column, key[i])
		if err != nil {
			return nil, err
		}
		if _, err := key[i].MarshalJSON(); err != nil {
			return nil, errors.New("column " + column.Name + " needs a plain number")
		}
	}
	if err := c.source.CheckKey(table, key); err != nil {
		return nil, err
	}
	return key, nil
}
