package plain

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/problem"
)

var errNoKey = problem.Errorf("give the records keys, or set the sink's records.key to offset or value",
	"the record has no key")

// unnamed is the name of a key that is only a document's id. No member has it.
var unnamed = []string{""}

// key returns a record's key, and the schema of its parts if it has one.
func (d *decoder) key(raw []byte, entry *format.Entry) (format.Fields, *schema, error) {
	switch {
	case d.Key == KeyValue && entry.Op == change.Delete:
		return format.Fields{}, nil, nil // a sink refuses it, unless it ignores deletes
	case d.Key == KeyValue:
		key, err := pick(entry.Row, d.KeyColumns)
		return key, nil, err
	case len(raw) == 0:
		return format.Fields{}, nil, errNoKey
	case d.Key == KeyJSON:
		return d.jsonKey(raw)
	}
	parts, err := d.rawKey(raw)
	key := format.Fields{Names: d.keyNames()}
	for _, part := range parts {
		key.Values = append(key.Values, keyPart(change.TextValue(part)))
	}
	return key, nil, err
}

func (d *decoder) keyNames() []string {
	if len(d.KeyColumns) == 0 {
		return unnamed
	}
	return d.KeyColumns
}

// rawKey reads what Kafka's serializers write.
func (d *decoder) rawKey(raw []byte) ([]string, error) {
	switch {
	case d.Key == KeyInt32 && len(raw) == 4:
		return []string{strconv.Itoa(int(int32(binary.BigEndian.Uint32(raw))))}, nil
	case d.Key == KeyInt64 && len(raw) == 8:
		return []string{strconv.FormatInt(int64(binary.BigEndian.Uint64(raw)), 10)}, nil
	case d.Key == KeyOffset && len(d.KeyColumns) == 3:
		return strings.Split(string(raw), "+"), nil // no topic's name holds a plus
	case d.Key == KeyOffset, d.Key == KeyString && utf8.Valid(raw):
		return []string{string(raw)}, nil
	}
	return nil, problem.Errorf("set the sink's records.key to the form that the producer writes",
		"the key is no %s", d.Key)
}

func (d *decoder) jsonKey(raw []byte) (format.Fields, *schema, error) {
	key, err := d.read(raw, d.KeySchemas, "records.key_schemas")
	switch {
	case err != nil:
		return format.Fields{}, nil, fmt.Errorf("the key %w", err)
	case key.isNull():
		return format.Fields{}, nil, errNoKey
	case key.json[0] != '{':
		return d.scalarKey(key)
	}
	all, err := members(key.json)
	if err != nil {
		return all, nil, fmt.Errorf("the key %w", err)
	}
	names := d.KeyColumns
	if len(names) == 0 { // an object's members have no order
		names = slices.Sorted(slices.Values(all.Names))
	}
	picked, err := pick(all, names)
	return picked, key.schema, err
}

func (d *decoder) scalarKey(key document) (format.Fields, *schema, error) {
	names := d.keyNames()
	if len(names) > 1 || d.IntoTable && len(d.KeyColumns) == 0 {
		return format.Fields{}, nil, problem.Errorf("name its one column in the sink's records.key_columns",
			"the key is a single value")
	}
	s := jsonscan.FromString(key.json)
	picked, err := pick(format.Fields{Names: names, Values: change.Row{valueOf(&s)}}, names)
	if key.schema == nil {
		return picked, nil, err
	}
	named := *key.schema
	named.Field = names[0]
	return picked, &schema{Fields: []schema{named}}, err
}

// pick makes a key of some fields.
func pick(from format.Fields, names []string) (format.Fields, error) {
	key := format.Fields{Names: names}
	for _, name := range names {
		v, found := from.Get(name)
		switch {
		case !found:
			return key, fmt.Errorf("the record lacks %s, which is part of the key", name)
		case v.Kind != change.Text && v.Kind != change.Number, v.Data == "" && len(names) == 1:
			return key, errors.New("a part of the key is not a string or a number, or the key is empty")
		}
		key.Values = append(key.Values, keyPart(v))
	}
	if len(names) == 0 {
		return key, errNoKey
	}
	return key, nil
}

var wholeNumber = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

// keyPart gives 7 and "7" one form, as they name one row.
func keyPart(v change.Value) change.Value {
	if wholeNumber.MatchString(v.Data) {
		return change.NumberValue(v.Data)
	}
	return v
}
