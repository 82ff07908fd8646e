package change

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Action is what a marker asks of a sink.
type Action string

// The actions of a marker.
const (
	Create   Action = "create"
	Alter    Action = "alter"
	Drop     Action = "drop"
	Truncate Action = "truncate"
	Mark     Action = "mark"  // start noting which keys are written
	Sweep    Action = "sweep" // deal with the rows not written since Mark
	// Cancel ends the resync under way, if there is one, without a sweep. It also stands for a mark or
	// a sweep that is for other sinks, as a table has one open resync at most.
	Cancel Action = "cancel"
)

// Prune says whether a sweep follows a change that removed rows without a record for each.
type Prune string

// The values of Prune. Format 1 also had "always", a prune that named no sink. It counts as PruneNever.
const (
	PruneNever Prune = ""      // report the rows that the resync did not bring
	PruneOwned Prune = "owned" // delete them within a scope, or where the sink owns the rows
)

// Order is an operator's word to one sink: delete the rows that a resync does not bring.
type Order struct {
	// ID tells one command's orders from another's.
	ID   string `json:"id"`
	Sink string `json:"sink"`
	// Token is the one in the sink's bookkeeping when the order was given. A sink that is added or
	// replayed later has another, and does not obey.
	Token string `json:"token"`
	// Named says that the operator named the sink, so it obeys even if it does not own its rows.
	Named bool `json:"named,omitempty"`
	// KeepOwn spares the rows that binwake did not write.
	KeepOwn bool `json:"keep_own,omitempty"`
}

// Marker opens a version of a table. It goes to every partition.
type Marker struct {
	Version    int64    `json:"version"`
	Action     Action   `json:"action"`
	Table      *Table   `json:"table"`
	Partitions int32    `json:"partitions"`
	Renamed    []Rename `json:"renamed,omitempty"`
	// Filled has what the table's rows hold in its new columns, where that is one known value for all of them.
	Filled []Fill `json:"filled,omitempty"`
	// Cascades lists the columns of each foreign key by which a later sweep may have its scope.
	Cascades [][]string `json:"cascades,omitempty"`
	// Resync says that every row is read again after this marker.
	Resync bool `json:"resync,omitempty"`
	// Lax says that rows may not fit the new definition, and that the ALTER may adjust them.
	Lax   bool   `json:"lax,omitempty"`
	Scope *Scope `json:"scope,omitempty"`
	Prune Prune  `json:"prune,omitempty"`
	// Match is how to find the rows within Scope.
	Match Match `json:"match,omitempty"`
	// Orders, on a sweep, are the prunes that operators asked for.
	Orders []Order `json:"orders,omitempty"`
	// Sinks, on a mark or a sweep, are those that the resync is for.
	Sinks Sinks `json:"sinks,omitempty"`
	// Unread says, on a table's first marker, that it may have rows already, and that source.start left them out.
	Unread bool `json:"unread,omitempty"`
	// Pending lists, on a whole table's sweep, the scopes that later sweeps will prune. Rows
	// within them may be stale for now, and are no sign that the target differs.
	Pending []Scope `json:"pending,omitempty"`
	// Time is when the source committed the statement behind the marker, in Unix milliseconds, if its log says.
	Time int64 `json:"ts_ms,omitempty"`
	// Repeated is set when capture sends the marker again, so that records of its version may precede it.
	Repeated bool `json:"repeated,omitempty"`
}

// Fill is the value that a new column has in the rows from before it.
type Fill struct {
	Column string `json:"column"`
	Value  Value  `json:"value"`
}

// Filling returns what the older rows hold in a new column. If it is not known, only the source can tell.
func (m *Marker) Filling(column string) (v Value, known bool) {
	at := slices.IndexFunc(m.Filled, func(f Fill) bool { return f.Column == column })
	if at < 0 {
		return v, false
	}
	return m.Filled[at].Value, true
}

// Rename is a column's change of name.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// NewName is what a column is called after the renames of one ALTER.
func NewName(renames []Rename, column string) string {
	for _, r := range renames {
		if r.From == column {
			return r.To
		}
	}
	return column
}

// OldName is what a column was called before the renames of one ALTER. It is empty for a new
// column that took a renamed one's name.
func OldName(renames []Rename, column string) string {
	for _, r := range renames {
		if r.To == column {
			return r.From
		}
	}
	if NewName(renames, column) != column {
		return ""
	}
	return column
}

// Scope is the rows whose Columns hold one of the tuples in Values.
type Scope struct {
	Columns []string `json:"columns"`
	Values  []Row    `json:"values"`
}

// Fits reports whether a table has the scope's columns, and each tuple a value for every one.
func (s *Scope) Fits(t *Table) bool {
	_, ok := t.Positions(s.Columns)
	return ok && len(s.Columns) > 0 && !slices.ContainsFunc(s.Values, func(tuple Row) bool { return len(tuple) != len(s.Columns) })
}

// Same reports whether two definitions, or parts of them, are stored as the same bytes.
// Unlike reflect.DeepEqual, it takes an empty list and none for the same.
func Same[T Table | Column](a, b *T) bool {
	left, _ := json.Marshal(a)
	right, _ := json.Marshal(b)
	return bytes.Equal(left, right)
}
