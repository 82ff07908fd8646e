package plain

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/format/jsonscan"
)

// schema is one of Kafka Connect's, as its JsonConverter writes it.
type schema struct {
	Type       string
	Name       string
	Field      string
	Fields     []schema
	Items      *schema
	Keys       *schema
	Values     *schema
	Parameters struct{ Scale string }
}

// The names of Connect's logical types.
const (
	decimalName   = "org.apache.kafka.connect.data.Decimal"
	dateName      = "org.apache.kafka.connect.data.Date"
	timeName      = "org.apache.kafka.connect.data.Time"
	timestampName = "org.apache.kafka.connect.data.Timestamp"
)

// starts holds, for each of Connect's types, the bytes with which its JSON may start.
var starts = map[string]string{
	"boolean": "tf", "string": `"`, "bytes": `"`, "array": "[", "map": "{[", "struct": "{",
	"int8": digits, "int16": digits, "int32": digits, "int64": digits, "float": digits + `"`, "double": digits + `"`,
}

const digits = "-0123456789"

// maxDigits bounds a decimal's bytes, scale and exponent, so that no record costs much to spell out.
const maxDigits = 1000

// parseSchema returns nil for anything but a schema.
func parseSchema(text string) *schema {
	var s schema
	if json.Unmarshal([]byte(text), &s) != nil || starts[s.Type] == "" {
		return nil
	}
	return &s
}

// field returns a struct's field, or nil. A nil schema has none.
func (s *schema) field(name string) *schema {
	if s == nil {
		return nil
	}
	if at := caseless.Index(s.Fields, name, func(f *schema) string { return f.Field }); at >= 0 {
		return &s.Fields[at]
	}
	return nil
}

var errMisfit = errors.New("does not fit its schema")

// resolve returns a payload as JSON that needs no schema to be read: a decimal is a number, and a struct has
// exactly its fields. A nil schema takes anything.
func (s *schema) resolve(payload string) (string, error) {
	switch {
	case s == nil || payload == "null":
		return payload, nil
	case s.Name == decimalName:
		return s.decimal(payload)
	case strings.IndexByte(starts[s.Type], payload[0]) < 0:
		return "", errMisfit
	case s.Type == "struct":
		return s.object(payload)
	case s.Type == "array":
		return eachElement(payload, func(_ int, element string) (string, error) { return s.Items.resolve(element) })
	case s.Type == "map" && payload[0] == '[': // its keys are no strings, so it is a list of pairs
		return eachElement(payload, func(_ int, pair string) (string, error) { return eachElement(pair, s.half) })
	case s.Type == "map":
		return s.entries(payload)
	}
	return payload, nil
}

// half resolves the key or the value of a map's pair.
func (s *schema) half(at int, text string) (string, error) {
	if at == 0 {
		return s.Keys.resolve(text)
	}
	return s.Values.resolve(text)
}

func eachElement(array string, resolve func(at int, element string) (string, error)) (string, error) {
	var elements []string
	scanner := jsonscan.FromString(array)
	for scanner.Enter('['); scanner.More(']'); {
		raw := scanner.Raw()
		if raw == "" {
			break
		}
		element, err := resolve(len(elements), raw)
		if err != nil {
			return "", err
		}
		elements = append(elements, element)
	}
	if scanner.End() != nil {
		return "", errMisfit
	}
	return "[" + strings.Join(elements, ",") + "]", nil
}

// rawMembers splits an object.
func rawMembers(object string) (names, values []string, _ error) {
	scanner := jsonscan.FromString(object)
	for scanner.Enter('{'); scanner.More('}'); {
		names = append(names, scanner.Key())
		values = append(values, scanner.Raw())
	}
	if scanner.End() != nil {
		return nil, nil, errMisfit
	}
	return names, values, nil
}

func (s *schema) object(payload string) (string, error) {
	names, values, err := rawMembers(payload)
	out := []byte{'{'}
	for i := 0; i < len(s.Fields) && err == nil; i++ {
		field := &s.Fields[i]
		value := "null"
		if at := slices.Index(names, field.Field); at >= 0 {
			value, err = field.resolve(values[at])
		}
		out = appendMember(out, field.Field, value)
	}
	return string(out) + "}", err
}

func (s *schema) entries(payload string) (string, error) {
	names, values, err := rawMembers(payload)
	out := []byte{'{'}
	for i := 0; i < len(names) && err == nil; i++ {
		values[i], err = s.Values.resolve(values[i])
		out = appendMember(out, names[i], values[i])
	}
	return string(out) + "}", err
}

func appendMember(object []byte, name, value string) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	return append(append(jsonscan.AppendString(object, name), ':'), value...)
}

// decimal reads either of decimal.format's forms: a number, or its digits in two's complement and base64.
func (s *schema) decimal(payload string) (string, error) {
	if strings.IndexByte(digits, payload[0]) >= 0 {
		return payload, nil
	}
	scanner := jsonscan.FromString(payload)
	raw, badBytes := base64.StdEncoding.DecodeString(scanner.String())
	scale, badScale := strconv.Atoi(s.Parameters.Scale)
	if badBytes != nil || badScale != nil || len(raw) == 0 || len(raw) > maxDigits || scale > maxDigits || scale < -maxDigits {
		return "", errMisfit
	}
	unscaled := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	number, _ := new(big.Rat).SetString(unscaled.String() + "e" + strconv.Itoa(-scale))
	return number.FloatString(max(scale, 0)), nil
}
