package transform

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

var numberTypes = map[string]change.Column{
	"boolean": {Type: "tinyint", Length: 1}, "int8": {Type: "tinyint"}, "int16": {Type: "smallint"}, "int32": {Type: "int"},
	"int64": {Type: "bigint"}, "float32": {Type: "float"}, "float64": {Type: "double"},
}

func (p *Plan) cast(types map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(types)) {
		for _, at := range p.find([]string{name}) {
			to, isNumber := numberTypes[types[name]]
			if !isNumber {
				to = textColumn(textLength(&p.Table.Columns[at]))
			}
			detach(p.Table, []string{name}) // distinct values may become one
			err := p.replace(at, to, func(v change.Value) (change.Value, error) {
				if !isNumber {
					return change.TextValue(v.String()), nil
				}
				if v, ok := asNumber(v.Data, &to); ok {
					return v, nil
				}
				return change.Value{}, problem.Errorf("cast it to a wider type, or filter such rows out first", "a value of column %s cannot be cast to %s", name, types[name])
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// textLength is at least the characters of a column's values as text.
func textLength(c *change.Column) int {
	switch c.Class() {
	case change.Integer, change.Decimal, change.Float, change.Double, change.Bit, change.Year, change.Temporal, change.Enum:
		return 255
	}
	return math.MaxInt
}

// asNumber cuts a fraction off, but never wraps a number that is too large.
func asNumber(text string, to *change.Column) (change.Value, bool) {
	text = strings.TrimSpace(text)
	f, err := strconv.ParseFloat(text, 64)
	finite := err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	switch {
	case to.Type == "double":
		return change.FloatValue(f, 64), finite
	case to.Type == "float":
		return change.FloatValue(float64(float32(f)), 32), finite && math.Abs(f) <= math.MaxFloat32
	case to.Length == 1 && (finite && f != 0 || strings.EqualFold(text, "true")):
		return change.NumberValue("1"), true
	case to.Length == 1:
		return change.NumberValue("0"), finite || strings.EqualFold(text, "false")
	case !plainNumber.MatchString(text):
		text = strconv.FormatFloat(f, 'f', -1, 64)
	}
	whole, _, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, to.Bits())
	return change.NumberValue(strconv.FormatInt(n, 10)), finite && err == nil
}
