package capture

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/binlog"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/ddl"
	"github.com/binwake/binwake/internal/privacy"
	"github.com/binwake/binwake/internal/transform"
)

// Package privacy decides what is hidden. Capture tells it of every statement and definition in the
// stream's order, publishes by its verdicts, and marks the records from before something was hidden.

func (e *engine) storeLineage(name change.Name, lineage *checkpoint.Lineage) {
	e.changes.SetLineage(name, lineage)
	if met := e.privacy.Met(); !slices.Equal(met, e.schema.Met) {
		e.schema.Met = met
		e.changes.SetSchema(e.schema)
	}
}

// survey gives every table its lineage before any is judged, as a verdict on one looks at the others.
// A table that isNew has appeared in a database that capture followed, out of its sight.
func (e *engine) survey(tables []*table, isNew func(change.Name) bool) {
	var older []*change.Table
	for _, t := range tables {
		if t.Definition != nil && !isNew(t.Name) {
			older = append(older, t.Definition)
		}
	}
	e.privacy.Survey(older)
	// Those that are gone come last, as a new one may be one of them.
	for _, exists := range []bool{true, false} {
		for _, t := range tables {
			if exists == (t.Definition != nil) {
				e.observe(t)
			}
		}
	}
	e.schema.Hiding = e.Config.Hiding()
	e.schema.Met = e.privacy.Met()
	for _, reason := range e.privacy.Unmet() {
		e.Log.Warn("a name in the configuration hides nothing; check its spelling", "error", reason)
	}
}

// observe shows a table's definition to its lineage, unless it is ahead of the stream.
func (e *engine) observe(t *table) {
	if t.SkipUntil == nil && t.Unreadable == nil {
		e.privacy.Observe(t.Name, t.Definition)
	}
}

// judge returns the verdict on a table's present definition.
func (e *engine) judge(t *table) *privacy.Verdict { return e.privacy.Judge(t.Name, t.Definition) }

// noteVerdict records how a table is published from now on.
func (e *engine) noteVerdict(t *table, verdict *privacy.Verdict) {
	if t.verdict == nil || !slices.Equal(t.verdict.Notes, verdict.Notes) {
		for _, note := range verdict.Notes {
			e.Log.Info("hiding follows the data: "+note, "table", t.Name.String())
		}
	}
	t.verdict = verdict
	t.Transforms = transform.Digest(verdict.Settings)
	if t.Definition == nil {
		return
	}
	for _, column := range t.Definition.ColumnNames() {
		if !verdict.Hides(column) && !slices.Contains(t.Shown, column) {
			t.Shown = append(t.Shown, column)
		}
	}
}

// judgeAgain acts on what the statements that the stream has skipped have shown of a table.
func (e *engine) judgeAgain(ctx context.Context, t *table) error {
	e.observe(t)
	if t.channel == nil {
		return nil // a held table is tried again anyway
	}
	verdict := e.judge(t)
	if verdict.Doubt == nil && verdict.Same(t.verdict.Settings) {
		return nil
	}
	if err := e.commitIfDue(ctx); err != nil {
		return err
	}
	if err := e.redefine(ctx, t, ddl.Effect{Name: t.Name, Table: t.Definition, Rewritten: "its lineage hides other columns than it seemed to"}); err != nil {
		return err
	}
	return e.commitIfDue(ctx)
}

// hidesColumns reports whether a table is published without some of its columns' values.
func (t *table) hidesColumns() bool {
	return t.channel != nil && slices.ContainsFunc(t.Definition.ColumnNames(), t.channel.Plan.Hides)
}

// mayHaveMoved reports whether a hidden column may stand in a published one's place in an event. The binlog
// has values by their places, and an ALTER outside it can change those without changing any type.
func (e *engine) mayHaveMoved(ctx context.Context, t *table, rows *binlog.Rows) (bool, error) {
	if t.opening == rows.Opening() {
		return false, nil
	}
	t.opening = rows.Opening()
	if !t.hidesColumns() {
		return false, nil
	}
	seen, err := e.showTable(ctx, t.Name)
	if seen.table == nil || len(seen.table.Columns) != len(t.Definition.Columns) {
		return false, err
	}
	hidden, published := false, false
	for at, name := range t.Definition.ColumnNames() {
		if seen.table.Columns[at].Name != name {
			hidden = hidden || t.channel.Plan.Hides(name)
			published = published || !t.channel.Plan.Hides(name)
		}
	}
	return hidden && published, nil
}

const moreIsHidden = "its older records hold what is hidden now"

// cutOff keeps sinks from the records that a table has so far, if those may hold what is hidden now.
// It reports whether it did, and then the table has to be read again.
func (e *engine) cutOff(t *table, verdict *privacy.Verdict, unrecorded bool) bool {
	if t.Marker == nil {
		if verdict.HidesAnything() && e.Config.Source.Snapshot == config.SnapshotInitial {
			t.Cutoff = change.Cutoff{Stream: t.Topic.Stream} // the topic may be older than the state
		}
		return false
	}
	changed := t.Transforms != transform.Digest(verdict.Settings)
	if unrecorded {
		// The first release did not note what it had hidden since when, so any later marker may be where that began.
		changed = changed || t.Marker.Version > e.firstVersions()
		t.Shown = shownIn(t, verdict)
	}
	if verdict.Doubt == nil && !slices.ContainsFunc(t.Shown, verdict.Hides) && (!changed || !verdict.HidesAnything()) {
		return false
	}
	t.Cutoff = change.Cutoff{Stream: t.Topic.Stream, Version: t.Marker.Version, Columns: leftOut(t, verdict)}
	if verdict.Doubt == nil { // otherwise it is not known yet which of them are hidden
		t.Shown = nil
	}
	return true
}

// leftOut lists the columns that a table's markers may have had, and that are left out now.
func leftOut(t *table, verdict *privacy.Verdict) []string {
	var present []string
	if t.Definition != nil {
		present = t.Definition.ColumnNames()
	}
	columns := slices.Clone(t.Cutoff.Columns)
	for _, column := range slices.Concat(t.Shown, present) {
		published := verdict.Renamed(column)
		if verdict.Omits(column) {
			columns = append(columns, published)
		} else if slices.Contains(present, column) {
			columns = slices.DeleteFunc(columns, func(name string) bool { return change.SameName(name, published) })
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(columns)))
}

// firstVersions counts the markers that a table has without any change: its first, and those around its snapshot.
func (e *engine) firstVersions() int64 {
	if e.Config.Source.Snapshot == config.SnapshotInitial {
		return 3
	}
	return 1
}

// shownIn lists the columns that a table's last marker has, but for those that its own entry masks.
func shownIn(t *table, verdict *privacy.Verdict) []string {
	columns := t.Marker.Table.ColumnNames()
	if t.Definition != nil {
		columns = slices.DeleteFunc(t.Definition.ColumnNames(), func(column string) bool { return t.Marker.Table.Column(verdict.Renamed(column)) == nil })
	}
	return slices.DeleteFunc(columns, func(column string) bool { return verdict.Treats(column).Mask != nil })
}
