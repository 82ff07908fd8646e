package plain

import (
	"cmp"
	"encoding/base64"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/problem"
)

// types is what a record's schemas say of its fields. Either may be nil.
type types struct{ key, value *schema }

// read is the format's ValueReader. A store's columns have no type, so it gets each value as the record has it.
// A table's column gets a value only if it holds that exactly.
func (t types) read(c *change.Column, v change.Value) (change.Value, error) {
	if v.Kind == change.Null || c.Type == change.Untyped {
		return v, nil
	}
	f := cmp.Or(t.key.field(c.Name), t.value.field(c.Name), &schema{})
	if c.Type.IsTemporal() || c.Type == change.String {
		v = spellTime(f, v)
	}
	ok := true
	switch {
	case c.Type == change.JSON && v.Kind == change.Text:
		v.Data = string(jsonscan.AppendString(nil, v.Data))
	case c.Type == change.Array:
		ok = v.Kind == change.List && v.Data[0] == '['
	case c.Type == change.Boolean:
		v, ok = readBoolean(v)
	case c.Type.IsNumeric():
		v, ok = readNumber(c, v)
	case c.Type.IsTemporal():
		v, ok = readTime(c, v)
	case c.Type == change.Binary && f.Type == "bytes" && f.Name != decimalName:
		raw, err := base64.StdEncoding.DecodeString(v.Data)
		v, ok = change.BytesValue(string(raw)), err == nil
	case c.Type == change.Binary:
		v.Kind = change.Bytes
	case c.Type == change.Geometry:
		ok = false
	default: // a server would take a number for a label's place, or compare a key's text as a number
		v.Kind = change.Text
	}
	if !ok {
		return v, problem.Errorf("correct the record, or give the column a type that holds the value",
			"column %s is of type %s, which cannot hold the record's value exactly", c.Name, c.Type)
	}
	return v, nil
}

func readBoolean(v change.Value) (change.Value, bool) {
	isTrue := v.Data == "true" || v.Data == "1"
	return change.BoolValue(isTrue), isTrue || v.Data == "false" || v.Data == "0"
}

// number has few enough digits in its exponent to be spelled out.
var number = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)

// readNumber takes a string too, as producers write a decimal so. Only a floating-point column may round.
func readNumber(c *change.Column, v change.Value) (change.Value, bool) {
	switch {
	case v == change.BoolValue(true):
		return change.NumberValue("1"), true
	case v == change.BoolValue(false):
		return change.NumberValue("0"), true
	case len(v.Data) > maxDigits || !number.MatchString(v.Data):
		return v, false
	case c.Type == change.Float || c.Type == change.Double:
		return change.NumberValue(v.Data), true
	}
	text := v.Data
	if strings.ContainsAny(text, "eE") {
		exact, _ := new(big.Rat).SetString(text)
		places, _ := exact.FloatPrec()
		text = exact.FloatString(places)
	}
	whole, fraction, _ := strings.Cut(text, ".")
	places := len(strings.TrimRight(fraction, "0"))
	if c.Type != change.Decimal {
		return change.NumberValue(whole), places == 0
	}
	return change.TextValue(text), places <= c.Scale || c.Length == 0
}

const dateTime = "2006-01-02 15:04:05.999999999"

// spellTime turns the count of one of Connect's logical types into text. Any other value stays as it is.
func spellTime(f *schema, v change.Value) change.Value {
	const day = 24 * time.Hour
	count, err := strconv.ParseInt(v.Data, 10, 64)
	switch {
	case err != nil:
	case f.Name == dateName && count == int64(int32(count)):
		return change.TextValue(time.Unix(0, 0).UTC().AddDate(0, 0, int(count)).Format(time.DateOnly))
	case f.Name == timeName && count >= 0 && count < day.Milliseconds():
		return change.TextValue(time.UnixMilli(count).UTC().Format("15:04:05.999"))
	case f.Name == timestampName:
		return change.TextValue(time.UnixMilli(count).UTC().Format(dateTime))
	}
	return v
}

// readTime takes ISO 8601, and gives a time that has a zone in UTC. Nothing says what unit a number has.
func readTime(c *change.Column, v change.Value) (change.Value, bool) {
	layouts := []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04:05Z07:00", time.DateOnly}
	written := dateTime
	switch c.Type {
	case change.Time:
		layouts, written = []string{time.TimeOnly}, "15:04:05.999999999"
	case change.Date:
		layouts, written = []string{time.DateOnly}, time.DateOnly
	}
	for _, layout := range layouts {
		if parsed, err := time.Parse(layout, v.Data); err == nil {
			text := parsed.UTC().Format(written)
			_, fraction, _ := strings.Cut(text, ".")
			return change.TextValue(text), len(fraction) <= c.Scale
		}
	}
	return v, false
}
