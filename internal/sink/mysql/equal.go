package mysql

import (
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// narrowToSource undoes what a wider column on the target does to a value.
func narrowToSource(source *change.Column, v change.Value) change.Value {
	if v.Kind == change.Null {
		return v
	}
	if restored, done := toForeign(source, v); done && isForeign(source) {
		return restored
	}
	switch source.Type {
	case change.Integer, change.Bit, change.Year:
		return change.NumberValue(sqlsink.Rescaled(v.Data, 0))
	case change.Decimal, change.Date, change.Time, change.DateTime, change.Timestamp:
		if source.Native.Type == "date" {
			return change.TextValue(strings.TrimSuffix(sqlsink.Rescaled(v.Data, 0), " 00:00:00"))
		}
		return change.TextValue(sqlsink.Rescaled(v.Data, source.Scale))
	case change.Float:
		if f, err := strconv.ParseFloat(v.Data, 64); err == nil && float64(float32(f)) == f {
			return change.FloatValue(f, 32)
		}
	}
	return v
}

// sameValue reports whether a target's value is the source's, which a wider column may print in another way.
func sameValue(column *change.Column, want, have change.Value) bool {
	if want.Kind == change.Null || have.Kind == change.Null {
		return want == have
	}
	if want.Kind == change.List {
		return sqlsink.SameJSON(want.Data, have.Data)
	}
	if len(column.Members) > 0 && want.Kind != have.Kind {
		return format.Text(column, want) == format.Text(column, have)
	}
	return want.Data == have.Data || column.Type == change.JSON && sqlsink.SameJSON(want.Data, have.Data)
}
