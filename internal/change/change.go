// Package change is binwake's vocabulary: values, rows, table definitions, changes and markers.
//
// It imports no other binwake package. A value has one form, whether a snapshot or the binlog
// produced it, so two values are the same exactly when they are ==.
package change

// Op says what happened to a row. Its values are those of the record's "op" field.
type Op string

// The operations on a row.
const (
	Insert Op = "c"
	Update Op = "u"
	Delete Op = "d"
	Read   Op = "r" // the row as a snapshot found it
	// Withheld is in no record. It stands for a change that a sink is not to see: see Cutoff and Sinks.
	Withheld Op = "withheld"
)

// Change is one row's change. Its rows follow the columns of the table's definition.
type Change struct {
	Op     Op
	Before Row // nil for Insert and Read; columns that the binlog left out are Absent
	After  Row // nil for Delete
	// Moved says that a Delete is the first half of a change of key.
	Moved  bool
	Origin Origin
}

// Image is the row that identifies the change: the new one, or the old one of a delete.
func (c *Change) Image() Row {
	if c.Op == Delete {
		return c.Before
	}
	return c.After
}

// Stamp places a record in its topic's history. The zero Stamp marks another tool's record.
type Stamp struct {
	Stream   int64 // when the topic and its state were created, in Unix milliseconds
	Sequence int64 // counts the partition's records from 1
	Version  int64 // counts the table's markers from 1
	// Change counts, from 1, the table's changes in the source's log. Unlike Sequence, it is the same when capture
	// sends a change again. It is 0 for a marker, and for what a read has found.
	Change int64
	// Compacted says that the topic drops a record once its key has a newer one, so a gap need not be a loss.
	Compacted bool
}

// Cutoff is the last version of a table whose records may hold what has been hidden since.
type Cutoff struct {
	Stream  int64 `json:"stream"`
	Version int64 `json:"version"`
	// Columns names those that the older markers have, and that are left out now.
	Columns []string `json:"columns,omitempty"`
	// KeysBelow, if set, is the first version whose keys hold nothing that has been masked since.
	KeysBelow int64 `json:"keys_below,omitempty"`
}

// CoversKey reports whether even the key of a record that is covered is hidden now.
func (c Cutoff) CoversKey(s Stamp) bool {
	return c.KeysBelow != 0 && Cutoff{Stream: c.Stream, Version: c.KeysBelow - 1}.Covers(s)
}

// Covers reports whether a record is that old. Another tool's is not.
func (c Cutoff) Covers(s Stamp) bool {
	return s.Stream != 0 && (s.Stream < c.Stream || s.Stream == c.Stream && s.Version <= c.Version)
}
