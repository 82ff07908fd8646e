package capture

import (
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
)

// The key of a row that a filter hides is hidden too, so no delete may name it. A partial row may not show whether
// it was published. Where such a row may have to go, the whole table is read again, and the sweep removes it unnamed.

// hidesKeys reports whether a key alone does not show whether it may be published.
func (t *table) hidesKeys() bool {
	if t.channel == nil || len(t.channel.Plan.Deciding()) == 0 {
		return false
	}
	outsideKey := func(column string) bool { return column != "" && !slices.Contains(t.Definition.Key, column) }
	return slices.ContainsFunc(t.channel.Plan.Deciding(), outsideKey) && !t.verdict.RevealsKey(t.Definition)
}

// isUndecided reports whether a row lacks a column without which the filters cannot tell whether it is hidden.
func (t *table) isUndecided(row change.Row) bool {
	lacks := func(column string) bool {
		return column != "" && row[t.Definition.Position(column)].Kind == change.Absent
	}
	return row != nil && slices.ContainsFunc(t.channel.Plan.Deciding(), lacks) && !t.channel.Plan.Filters(row)
}

// mayDelete reports whether a delete may be published with a row's key.
func (t *table) mayDelete(row change.Row) bool {
	return !t.hidesKeys() || row != nil && !t.isUndecided(row) && !t.channel.Plan.Filters(row)
}

// mayRemoveUnknown reports whether a change may take a row away that is not known to have been published.
func (t *table) mayRemoveUnknown(c *change.Change) bool {
	if !t.isUndecided(c.Before) || !t.hidesKeys() {
		return false
	}
	mayHaveChanged := func(name string) bool {
		at := t.Definition.Position(name)
		if at < 0 {
			return false
		}
		// A log may leave out such a column's new value even if it has changed.
		column := &t.Definition.Columns[at]
		return c.After[at] != c.Before[at] || column.Type == change.JSON || column.Native.Generated != ""
	}
	return t.leavesKey(c) || !t.mayDelete(c.After) && slices.ContainsFunc(t.channel.Plan.Deciding(), mayHaveChanged)
}

// cascadeMayHide reports whether a foreign key can change a row so that a filter hides it, and no delete may say so.
func (t *table) cascadeMayHide() bool {
	changes := func(name string) bool {
		hasIt := func(key change.ForeignKey) bool { return cascades(key) && caseless.Contains(key.Columns, name) }
		return slices.ContainsFunc(t.Definition.ForeignKeys, hasIt) || name != "" && t.Definition.Column(name).Native.Generated != ""
	}
	return t.hidesKeys() && slices.ContainsFunc(t.channel.Plan.Deciding(), changes)
}

// queueUnnamed has the rows removed that are gone or hidden, without a delete for each.
func (e *engine) queueUnnamed(t *table, like checkpoint.Job) {
	whole := wholeTable(like.Reason + ", and a delete could show the key of a row that a filter hides")
	whole.Locking = like.Locking
	e.queueResync(t, whole)
}
