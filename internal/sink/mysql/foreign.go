package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// This file is for the values of another engine. Strict mode refuses only most of those that MySQL cannot hold.

// fromForeign returns a value in the form that the target's column takes, or why that would change it.
func fromForeign(target, source *change.Column, v change.Value) (change.Value, error) {
	refuse := func(what string) (change.Value, error) {
		return v, fmt.Errorf("column %s holds %s, which MySQL cannot store there", source.Name, what)
	}
	if source.Type == change.Array && v.Kind == change.Text && target.Type == change.JSON { // its bounds make it no list
		quoted, err := json.Marshal(v.Data)
		return change.TextValue(string(quoted)), err
	}
	if v.Kind == change.List || v.Kind == change.NonFinite && target.Type == change.String {
		v.Kind = change.Text
	}
	switch {
	case wouldRound(target, source, v):
		return refuse("a value with too many digits")
	case v.Kind != change.Text:
	case target.Type.IsTemporal() && target.Type != change.Time && !isCommonEra(v.Data):
		return refuse("a date outside the years 1 to 9999")
	case target.Type == change.JSON && holdsNumber(v.Data, isRounded):
		return refuse("a number with too many digits")
	case target.Type == change.String && target.Length > 0 && utf8.RuneCountInString(v.Data) > target.Length:
		return refuse("too long a text") // of which the server would cut spaces without a word
	case target.Native.Type == "char" && source.Native.Type != "bpchar" && strings.HasSuffix(v.Data, " "):
		return refuse("a text that ends in a space")
	}
	return v, nil
}

// wouldRound reports whether a number or a time is finer than a column that someone else has declared.
func wouldRound(target, source *change.Column, v change.Value) bool {
	if v.Kind == change.Null || v.Kind == change.NonFinite || !source.Type.IsNumeric() && !source.Type.IsTemporal() {
		return false
	}
	text := v.Data
	if source.Type == change.Float || source.Type == change.Double {
		if target.Type == source.Type && target.Length == 0 {
			return false
		}
		n, _ := strconv.ParseFloat(text, source.FloatBits()) // the record was read as that type
		if target.Type == change.Float && float64(float32(n)) != n {
			return true
		}
		text = strconv.FormatFloat(n, 'f', -1, source.FloatBits())
	}
	_, fraction, _ := strings.Cut(text, ".")
	tooFine := len(strings.TrimRight(fraction, "0")) > target.Scale
	switch target.Type {
	case change.Date:
		_, clock, _ := strings.Cut(text, " ")
		return strings.ContainsAny(clock, "123456789")
	case change.Float, change.Double:
		return tooFine && target.Length > 0
	}
	return tooFine && (target.Type.IsNumeric() || target.Type.IsTemporal())
}

func isCommonEra(date string) bool {
	return strings.IndexByte(date, '-') == 4 && !strings.HasSuffix(date, " BC")
}

// isRounded reports whether a document's number is neither a double nor a DECIMAL.
func isRounded(number string) bool {
	const decimalDigits = 65
	double, err := strconv.ParseFloat(number, 64)
	if err == nil && sqlsink.SameJSON(number, strconv.FormatFloat(double, 'e', -1, 64)) {
		return false
	}
	return strings.ContainsAny(numberLiteral(number), "eE") || len(strings.TrimLeft(number, "-0")) > decimalDigits
}

// toForeign undoes fromForeign, and what the target's type does to a value's form.
func toForeign(source *change.Column, v change.Value) (change.Value, bool) {
	var text string
	switch {
	case source.Type == change.Boolean && (v.Data == "0" || v.Data == "1"):
		return change.BoolValue(v.Data == "1"), true
	case source.Type == change.Array && json.Unmarshal([]byte(v.Data), &text) == nil:
		return change.TextValue(text), true
	case source.Type == change.Array && strings.Contains(v.Data, "]={") && !json.Valid([]byte(v.Data)):
		return v, true
	case source.Type == change.Decimal && (v.Data == "NaN" || strings.HasSuffix(v.Data, "Infinity")):
		return change.Value{Kind: change.NonFinite, Data: v.Data}, true
	case source.Type == change.Array:
		return change.Value{Kind: change.List, Data: v.Data}, true
	}
	return v, source.Type == change.Decimal && source.Length == 0
}

// fillForeign gives the older rows of another engine's new columns the values that the source gave them. The columns
// have no defaults here. The table was another before the marker.
func (s *session) fillForeign(ctx context.Context, before *change.Table, marker *change.Marker) error {
	if before == nil || sqlsink.BringsEveryRow(marker) {
		return nil
	}
	var have *change.Table
	for i := range marker.Table.Columns {
		c := &marker.Table.Columns[i]
		if !isForeign(c) || caseless.Column(before, caseless.OldName(marker.Renamed, c.Name)) != nil {
			continue
		}
		if have == nil {
			var err error
			have, err = s.readTable(ctx, s.target)
			if err != nil {
				return err
			}
		}
		if target := caseless.Column(have, c.Name); target != nil {
			if err := s.fill(ctx, target, c, marker); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) fill(ctx context.Context, target, source *change.Column, marker *change.Marker) error {
	v, known := marker.Filling(source.Name)
	if known && v.Kind == change.Null {
		return nil
	}
	v, err := fromForeign(target, source, v)
	statement := []byte("/* binwake */ UPDATE " + sqltext.Table(s.target) + " SET " + sqltext.Ident(target.Name) + " = ")
	switch {
	case err != nil:
	case target.Type == change.JSON:
		statement = appendDocument(statement, v.Data)
	default:
		statement, err = sqltext.AppendValue(statement, source, v)
	}
	if known && err == nil {
		if err := s.execBytes(ctx, statement); !isRowError(err) {
			return err
		}
	}
	s.run.NoteStale(marker, "column "+source.Name+" was added without the values that the source gave its older rows")
	return nil
}
