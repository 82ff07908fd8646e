package sqlsink

import (
	"context"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/sink"
)

// A route whose key begins with a shard's name takes the rows of that name for its whole table. So it needs no
// claims against the routes of other shards, and does not take turns with them. It takes the name under the
// target's locks, and only if no other writer has it. Otherwise it shares the table as any two writers do.
//
// The first tuple of State.Shard is the name. Any other is one under which the route may have left rows.

// firstDefinition is the one that a route without a role is about to write by, or nil.
func (r *Run) firstDefinition() *change.Table {
	for i := range r.batch.Records {
		if marker := r.batch.Records[i].Marker; marker != nil && r.State.Definition == nil {
			return marker.Table
		}
	}
	return r.State.Definition
}

// takeShard brings State.Shard to a definition, which may be nil.
func (r *Run) takeShard(ctx context.Context, definition *change.Table) error {
	if definition == nil {
		return nil
	}
	want, held := shardOf(definition), r.State.Shard
	settled := r.State.Role != sink.NoRole && !r.State.Dropped
	if want == nil && held == nil || settled && sameShard(want, held) {
		return nil
	}
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	taken, err := r.otherShards(ctx)
	if err != nil {
		return err
	}
	r.State.Shard = nil
	if want != nil && !slices.ContainsFunc(taken, func(other *change.Scope) bool { return sameShard(want, other) }) {
		r.State.Shard = r.withFormerNames(want, taken, held)
	}
	r.findOthers()
	if settled && !r.State.Claims && r.needsClaims() {
		return r.beginClaims(ctx)
	}
	return nil
}

// shardOf returns nil unless a definition has a shard that is part of its key.
func shardOf(t *change.Table) *change.Scope {
	outside := func(column string) bool { return !slices.Contains(t.Key, column) }
	if s := t.Shard; s != nil && s.Fits(t) && len(s.Values) == 1 && !slices.ContainsFunc(s.Columns, outside) {
		return s
	}
	return nil
}

// sameShard compares two shards' names, as the least exact of collations might. Nil is the same as none.
func sameShard(a, b *change.Scope) bool {
	sameName := func(x, y change.Value) bool { return strings.EqualFold(x.Data, y.Data) }
	return a != nil && b != nil && slices.Equal(a.Columns, b.Columns) && slices.EqualFunc(a.Values[0], b.Values[0], sameName)
}

// otherShards has the shard of each other writer that still writes, or nil for one that has none.
func (r *Run) otherShards(ctx context.Context) (shards []*change.Scope, _ error) {
	for _, p := range r.peers {
		if p.Dropped || p.SameSource(r.group) {
			continue
		}
		theirs, err := r.peerState(ctx, &p)
		if err != nil {
			return nil, err
		}
		shards = append(shards, theirs.Shard)
	}
	return shards, nil
}

// withFormerNames adds to a shard the names that the route's older rows have, which are empty in a column that is new.
// It leaves out one under which another writer may still write, so the last of them to leave it removes the rows.
func (r *Run) withFormerNames(want *change.Scope, taken []*change.Scope, held *change.Scope) *change.Scope {
	shard := &change.Scope{Columns: want.Columns, Values: slices.Clone(want.Values)}
	if held == nil && r.State.Definition == nil {
		return shard
	}
	if held == nil {
		held = &change.Scope{Values: []change.Row{nil}}
	}
	for _, old := range held.Values {
		names := slices.Repeat(change.Row{change.TextValue("")}, len(want.Columns))
		for i, column := range want.Columns {
			if at := slices.Index(held.Columns, column); at >= 0 {
				names[i] = old[at]
			}
		}
		former := &change.Scope{Columns: want.Columns, Values: []change.Row{names}}
		inUse := func(other *change.Scope) bool {
			return other == nil || !slices.Equal(other.Columns, want.Columns) || sameShard(former, other)
		}
		if !sameShard(former, want) && !slices.ContainsFunc(taken, inUse) {
			shard.Values = append(shard.Values, names)
		}
	}
	return shard
}

// leaveFormerShard is for when no row is left under a former name.
func (r *Run) leaveFormerShard() {
	if s := r.State.Shard; s != nil {
		r.State.Shard = &change.Scope{Columns: s.Columns, Values: s.Values[:1]}
	}
}

// findOthers lists the writers whose rows the route may meet.
func (r *Run) findOthers() {
	r.others = otherWriters(r.group, r.peers)
	if r.State.Shard != nil {
		r.others = slices.DeleteFunc(r.others, func(w Peer) bool { return w.Sharded })
	}
}

// hasRowsInShard narrows the news that the table has rows to the route's shard, if the table has its columns.
func (r *Run) hasRowsInShard(ctx context.Context, hasRows bool) (bool, error) {
	shard := r.State.Shard
	if !hasRows || shard == nil {
		return hasRows, nil
	}
	names := &change.Table{Key: shard.Columns}
	for _, column := range shard.Columns {
		names.Columns = append(names.Columns, change.Column{Name: column, Type: change.String})
	}
	table, err := r.session.ReadTable(ctx, names)
	if err != nil || !table.Keyed {
		return true, err
	}
	return table.Any(ctx, Filter{Claimants: Claimants{Shard: shard}})
}

// AndInShard is the SQL to append to Condition for Shard, given the table's key and how a dialect writes a
// column and a text. A column that the key has yet to get counts as empty.
func (c Claimants) AndInShard(key []string, column, text func(string) string) string {
	if c.Shard == nil {
		return ""
	}
	var tuples []string
	for _, names := range c.Shard.Values {
		equal := make([]string, len(names))
		for i, name := range c.Shard.Columns {
			held := text("")
			if caseless.Contains(key, name) {
				held = column(name)
			}
			if names[i].Data == "" { // a history's older versions have NULL
				held = "COALESCE(" + held + ", " + text("") + ")"
			}
			equal[i] = held + " = " + text(names[i].Data)
		}
		tuples = append(tuples, strings.Join(equal, " AND "))
	}
	return " AND (" + strings.Join(tuples, " OR ") + ")"
}
