// Package plain reads topics of JSON records that no CDC tool wrote, as Kafka Connect's sinks do.
//
// A record's value is the whole row, and one without a value is a delete. The settings alone say how keys and
// values are written, and a record in another form is refused. A number keeps all of its digits, or is refused.
package plain

import (
	"slices"
	"strconv"

	"github.com/binwake/binwake/internal/format"
)

// Name stands for these records where a format is named.
const Name = "plain"

// Records is how the records of a sink's topics are written.
type Records struct {
	Key string `yaml:"key,omitempty"`
	// KeyColumns names the parts of the key. In a table they are columns.
	KeyColumns []string `yaml:"key_columns,omitempty,flow"`
	// Schemas and KeySchemas say that values and keys have Kafka Connect's envelope of a schema and a payload.
	Schemas    bool `yaml:"schemas,omitempty"`
	KeySchemas bool `yaml:"key_schemas,omitempty"`
	// IntoTable says that the target has its key in columns, and not beside the row.
	IntoTable bool `yaml:"-"`
}

// Values of Records.Key.
const (
	KeyString = "string"
	KeyJSON   = "json"
	KeyInt32  = "int32"
	KeyInt64  = "int64"
	KeyValue  = "value"
	KeyOffset = "offset"
)

// Complete implements format.Format. Its paths start at the sink.
func (r *Records) Complete(check format.Checker, _ format.Use) {
	const columns = "records.key_columns"
	check.Choice("records.key", &r.Key, KeyString, KeyJSON, KeyInt32, KeyInt64, KeyValue, KeyOffset)
	check.That(!r.KeySchemas || r.Key == KeyJSON, "records.key_schemas", "is only for key: json; set that, or remove it")
	count := len(r.KeyColumns)
	distinct := slices.Compact(slices.Sorted(slices.Values(r.KeyColumns)))
	check.That(len(distinct) == count && !slices.Contains(distinct, ""), columns,
		"has a name twice, or an empty one; list each column once")
	switch {
	case r.Key == KeyJSON:
	case r.Key == KeyValue:
		check.That(count > 0, columns, "is missing; list the members of the value that identify a row, as in [id]")
	case !r.IntoTable:
		check.That(count == 0, columns, "has no effect, as the key is only the document's id; remove it")
	case r.Key == KeyOffset:
		check.That(count == 1 || count == 3, columns,
			"must name one column for topic+partition+offset, or three for its parts, as in [topic, part, position]")
	default:
		check.That(count == 1, columns, "must name the one column that gets the record's key, as in [id]")
	}
}

// NewDecoder implements format.Format.
func (r *Records) NewDecoder() format.Decoder {
	return &decoder{Records: r, schemas: map[string]*schema{}}
}

// OffsetKey is what a decoder is given in place of a record's key under KeyOffset.
func OffsetKey(topic string, partition int32, offset int64) []byte {
	key := strconv.AppendInt([]byte(topic+"+"), int64(partition), 10)
	return strconv.AppendInt(append(key, '+'), offset, 10)
}
