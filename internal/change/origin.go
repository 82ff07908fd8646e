package change

import "time"

// Origin says where and when the source made a change.
type Origin struct {
	Time time.Time
	// Streamed says that the change came from the source's log. A row that a read found, or missed, has only a Time,
	// and at most some Extra fields.
	Streamed bool
	// Transaction is the source's id for the change's transaction, such as a GTID. It is empty if there is none.
	Transaction string
	// Fields are what else the source says of the event, under its own names. An event's rows share them.
	Fields []Field
	// Row counts the rows of one event from 0.
	Row int
	// Record is where the log has the change itself, if Fields only say where its transaction commits.
	Record uint64
	// Sinks are those for which a read found the row, or missed it.
	Sinks Sinks
}

// Field is one fact about an event, such as its file or its offset. It is a Number if it has no Text.
type Field struct {
	Name   string
	Text   string
	Number uint64
	// Extra keeps the field out of native records. Only the formats of other tools carry it.
	Extra bool
}

// Field returns the field of a name, or the zero Field.
func (o *Origin) Field(name string) Field {
	for _, field := range o.Fields {
		if field.Name == name {
			return field
		}
	}
	return Field{}
}
