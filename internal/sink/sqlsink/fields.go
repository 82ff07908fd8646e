package sqlsink

import (
	"strings"

	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink"
)

// Fields is what a dialect's plan is for: records with some columns, at one version.
type Fields struct {
	stream, version int64
	// RowNames is empty in a plan for deletes.
	KeyNames, RowNames []string
}

// FieldsOf copies a record's names, so that a plan does not hold on to a whole batch.
func (r *Run) FieldsOf(record *sink.Record) Fields {
	f := Fields{stream: r.State.Stream, version: r.State.Version, KeyNames: cloneNames(record.Key.Names)}
	if WritesRow(record) {
		f.RowNames = cloneNames(record.Row.Names)
	}
	return f
}

func cloneNames(names []string) []string {
	clones := make([]string, len(names))
	for i, name := range names {
		clones[i] = strings.Clone(name)
	}
	return clones
}

// Fits reports whether a record has these columns.
func (f *Fields) Fits(record *sink.Record) bool {
	return format.SameNames(f.KeyNames, record.Key.Names) &&
		(!WritesRow(record) || format.SameNames(f.RowNames, record.Row.Names))
}

// IsCurrent reports whether a route is still at their version.
func (f *Fields) IsCurrent(s *State) bool { return f.stream == s.Stream && f.version == s.Version }
