package capture

import (
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
)

// Some sources do not log what a foreign key does to child rows, and say so with Rows.HidesCascades.
// Capture then reads the children again: those that refer to the parent row if it can name them, or else all.
// tracing.go names them where the parent's values do not.

// child is a foreign key through which changes to a parent change a table's rows.
type child struct {
	table *table
	key   change.ForeignKey
}

// cascades reports whether a foreign key can change its own table's rows.
func cascades(key change.ForeignKey) bool { return key.OnDelete != "" || key.OnUpdate != "" }

// cascadeColumns lists the published columns of each foreign key that cascades.
func (t *table) cascadeColumns() (columns [][]string) {
	if t.Definition == nil {
		return nil
	}
	for _, key := range t.Definition.ForeignKeys {
		if scope, visible := t.channel.Plan.Scope(&change.Scope{Columns: key.Columns}); visible && cascades(key) {
			columns = append(columns, scope.Columns)
		}
	}
	return columns
}

// childIndex lists each parent's children.
func (e *engine) childIndex() map[change.Name][]child {
	if e.children != nil {
		return e.children
	}
	e.children = map[change.Name][]child{}
	e.tracing.stale = true
	for _, t := range e.tables {
		if t.Definition == nil {
			continue
		}
		for _, key := range t.Definition.ForeignKeys {
			if cascades(key) {
				// A foreign key names its columns as its statement did.
				key.Columns = caseless.Resolve(t.Definition, key.Columns)
				e.children[key.Parent] = append(e.children[key.Parent], child{t, key})
			}
		}
	}
	return e.children
}

// reaction is what a foreign key does to the rows that refer to one parent.
type reaction struct {
	// old is the parent's values, and new what the rows get in their place, or nil if they are deleted.
	old, new change.Row
	setsNull bool
}

func (r reaction) deletes() bool    { return r.new == nil }
func (r reaction) moves() bool      { return !r.deletes() && !r.setsNull }
func (r reaction) isComplete() bool { return r.old.Complete() && r.new.Complete() }

// orphans reports whether the rows stay, and refer to no parent.
func (r reaction) orphans() bool { return slices.Contains(r.new, change.Value{}) }

// reactionTo returns a foreign key's reaction to a change of its parent, or false if there is none.
func reactionTo(parent *table, key change.ForeignKey, cause *change.Change) (r reaction, reacts bool) {
	kind := key.OnUpdate
	if cause.Op == change.Delete {
		kind = key.OnDelete
	}
	positions, found := caseless.Positions(parent.Definition, key.ParentColumns)
	if kind == "" || !found {
		return r, false
	}
	r.old = cause.Before.Pick(positions)
	if cause.Op == change.Update {
		r.new = cause.After.Pick(positions)
	}
	// A partial image leaves out on both sides what did not change. No child refers to a NULL.
	if slices.Equal(r.old, r.new) || slices.Contains(r.old, change.Value{}) {
		return r, false
	}
	if kind == change.SetNull {
		r.new = make(change.Row, len(positions))
		r.setsNull = true
	}
	return r, true
}

// cascade queues the reads that bring in what one change to a parent did to a child, and to its descendants.
// Locking says that a barrier has no row to wait for, as the table in which the cascade began has no key.
func (e *engine) cascade(parent *table, c child, cause *change.Change, locking bool) {
	effect, reacts := reactionTo(parent, c.key, cause)
	if !reacts {
		return
	}
	job := checkpoint.Job{Reason: "a change to " + parent.Name.String() + " cascaded", Locking: locking}
	changes, traced := e.trace(parent, c, effect)
	byKey := traced && (effect.orphans() || !c.table.publishes(c.key.Columns))
	if !byKey {
		e.queueByParent(parent, c, job, effect)
	}
	if !traced {
		e.cascadeBelow(c, effect.deletes(), map[cascadeStep]bool{})
		return
	}
	for changed := range changes {
		if byKey {
			e.queueByKey(c.table, job, changed)
		}
		for _, below := range e.childIndex()[c.table.Name] {
			e.cascade(c.table, below, changed, locking)
		}
	}
}

// queueByKey has a row read that a cascade is known to have changed.
func (e *engine) queueByKey(t *table, job checkpoint.Job, c *change.Change) {
	// Only a key that the cascade has taken away, or whose row it may have hidden, calls for a delete.
	mayGo := t.leavesKey(c) || t.cascadeMayHide()
	if mayGo && t.hidesKeys() && t.isUndecided(c.Before) {
		e.queueUnnamed(t, job)
		return
	}
	job.Exact = mayGo && t.mayDelete(c.Before)
	e.queueScoped(t, job, t.Definition.Key, c.Before.Pick(t.key))
	if t.leavesKey(c) && c.After != nil {
		job.Exact = t.mayDelete(c.After)
		e.queueScoped(t, job, t.Definition.Key, c.After.Pick(t.key))
	}
}

// queueByParent has the rows read that have a parent's values, or that may have had them.
func (e *engine) queueByParent(parent *table, c child, job checkpoint.Job, effect reaction) {
	values := []change.Row{effect.old}
	if effect.moves() {
		values = append(values, effect.new)
	}
	switch {
	case effect.setsNull && c.table.cascadeMayHide():
		e.queueUnnamed(c.table, job)
	case effect.setsNull:
		e.queueScoped(c.table, job, c.key.Columns, effect.new)
	case !effect.old.Complete() || !sameValues(parent, c) || mayPad(parent, c, effect):
		e.queueResync(c.table, untracedChange(job.Reason))
	case !e.sinksCanMatch(c.table, c.key.Columns, e.matchFor(c.table, c.key.Columns, values)):
		whole := wholeTable(job.Reason + ", and its children may spell the key in another way")
		whole.Locking = job.Locking
		e.queueResync(c.table, whole)
	default:
		job.Prune = change.PruneOwned
		job.Match = e.matchFor(c.table, c.key.Columns, values)
		// The old values are pruned even after an update: the child's key may hold them, or a
		// later delete may remove the rows before they are read.
		for _, tuple := range values {
			e.queueScoped(c.table, job, c.key.Columns, tuple)
		}
	}
}

// sameValues reports whether a parent's values name the child's: enums are matched by ordinal, whatever their labels.
func sameValues(parent *table, c child) bool {
	for i, name := range c.key.ParentColumns {
		column := c.table.Definition.Column(c.key.Columns[i])
		if !slices.Equal(column.Members, caseless.Column(parent.Definition, name).Members) {
			return false
		}
	}
	return true
}

// mayPad reports whether a child may get its parent's new text with other trailing spaces, as VARCHAR does from CHAR.
func mayPad(parent *table, c child, effect reaction) bool {
	for i, name := range c.key.Columns {
		ours, theirs := c.table.Definition.Column(name), caseless.Column(parent.Definition, c.key.ParentColumns[i])
		if effect.moves() && effect.new[i] != effect.old[i] && ours.Type == change.String &&
			ours.Native.Type != theirs.Native.Type {
			return true
		}
	}
	return false
}

// cascadeStep is one way in which a cascade reaches a table.
type cascadeStep struct {
	table   *table
	key     string
	deleted bool
}

// cascadeBelow resyncs the descendants of a child whose rows were deleted, or changed in the
// foreign key's columns. Nothing tells which of their rows it reached.
func (e *engine) cascadeBelow(c child, deleted bool, visited map[cascadeStep]bool) {
	changed := func(column string) bool { return caseless.Contains(c.key.Columns, column) }
	for _, below := range e.childIndex()[c.table.Name] {
		reaction := below.key.OnDelete
		if !deleted {
			reaction = below.key.OnUpdate
			if !slices.ContainsFunc(below.key.ParentColumns, changed) {
				continue
			}
		}
		step := cascadeStep{below.table, below.key.Name, deleted && reaction == change.Cascade}
		if reaction != "" && !visited[step] {
			visited[step] = true
			e.queueResync(below.table, wholeTable("a cascade passed through "+c.table.Name.String()))
			e.cascadeBelow(below, step.deleted, visited)
		}
	}
}

// cascadeUnknown resyncs every descendant of a table that changed in ways that capture cannot see.
func (e *engine) cascadeUnknown(parent change.Name) {
	for _, c := range e.childIndex()[parent] {
		e.queueResync(c.table, untracedChange("a change to "+parent.String()+" may have cascaded"))
		visited := map[cascadeStep]bool{}
		e.cascadeBelow(c, true, visited)
		e.cascadeBelow(c, false, visited)
	}
}
