package sink

import (
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Role is what a sink is to a target's table. It follows from what the table held when the sink first looked.
type Role string

// The roles.
const (
	// NoRole has yet to look, or found no table.
	NoRole Role = ""
	// Owner created the table, or found it empty.
	Owner Role = "owner"
	// Guest found other rows in it.
	Guest Role = "guest"
	// Author knows which rows it wrote, and not whose the others are. An Owner becomes one when
	// another writer is forgotten.
	Author Role = "author"
)

// Two roles as they are stored, for a server that replaces one with the other in place. The text
// cannot occur within a JSON string, where a quote follows a backslash.
const (
	StoredOwner  = `"tenure":"owner"`
	StoredAuthor = `"tenure":"author"`
)

// Reach is the rows of a target that a sink may delete without a record for each. None includes
// a row that another source table or pipeline wrote.
type Reach int

// The reaches, from the least to the greatest.
const (
	NoRows Reach = iota
	WrittenRows
	AllRows
)

// Ownership is all that decides whose a target's rows are. Its methods are the only place where
// that is decided, for every kind of sink.
type Ownership struct {
	// Setting is owns_rows, or nil if it is not set.
	Setting *bool
	Role    Role
	// KeepsOwn says that the operator has accepted rows of the target's own.
	KeepsOwn bool
	// Overwrites says that the operator has accepted the source's rows in place of those that were found.
	Overwrites bool
	// KeepsTruncated says that the sink is set to keep the rows that a truncate takes from the source.
	KeepsTruncated bool
	// Tracked says that the sink can tell each row that it wrote from those that it did not.
	Tracked bool
	// UntrackedWriters says that another writer of the target cannot, so that any other row may be that writer's.
	UntrackedWriters bool
	// OtherRole is the role of such a writer that still writes. If it is Owner, every other row is that writer's.
	OtherRole Role
}

// InitialRole returns the role for a table at the first look. It is NoRole if the table has to wait.
func InitialRole(setting *bool, holdsOtherRows bool) Role {
	switch {
	case setting != nil && !*setting:
		return Guest
	case !holdsOtherRows:
		return Owner
	case setting != nil:
		return Guest
	}
	return NoRole
}

// Owned is the rows that are the sink's to delete with no word from the operator.
func (o Ownership) Owned() Reach {
	owns := o.Role == Owner || o.Role == Author
	if o.Setting != nil {
		owns = *o.Setting
	}
	switch {
	case !owns:
		return NoRows
	case o.KeepsOwn, o.UntrackedWriters, o.Role == Author && o.Setting == nil:
		return WrittenRows
	}
	return AllRows
}

// Reportable is the rows that make the target differ if the source lacks them.
func (o Ownership) Reportable() Reach { return max(o.Owned(), WrittenRows) }

// Reach is the rows that a truncate, a drop or a sweep may delete. The order, if any, is one that
// is addressed to this sink's bookkeeping.
func (o Ownership) Reach(marker *change.Marker, order *change.Order) Reach {
	reach := NoRows
	switch {
	case marker.Action != change.Sweep:
		reach = o.Owned()
	case marker.Scope == nil && o.KeepsTruncated:
		// Those rows look like any other that the source has lost, so only an order deletes them.
	case marker.Prune == change.PruneOwned && marker.Scope == nil:
		reach = o.Owned()
	case marker.Prune == change.PruneOwned:
		// A cascade is the source's own delete, and a foreign key would take any child along.
		reach = o.allButOthers()
	}
	if order == nil {
		return reach
	}
	ordered := o.Owned()
	if order.Named {
		ordered = o.allButOthers()
	}
	if order.KeepOwn {
		ordered = min(ordered, WrittenRows)
	}
	return max(reach, ordered)
}

func (o Ownership) allButOthers() Reach {
	if o.UntrackedWriters {
		return WrittenRows
	}
	return AllRows
}

// ExistingRow is a row that a target has under a key, and that the sink is not known to have written.
type ExistingRow struct {
	// Writer names the other source table or pipeline that wrote it, if one is known to have.
	Writer string
	// Compared says that the changes in hand hold a whole row of the source's, and Matches that it equals one of those.
	Compared, Matches bool
	// Contested says that the source put a row of its own under the key, which has not been written.
	Contested bool
}

// Verdict is what becomes of a change to a key that has an ExistingRow.
type Verdict int

// The verdicts. Spare passes over a delete, as the source's row never reached the target.
// SpareUnsure does so too, and has it reported, as the delete does not show whether the row is a copy of the source's.
const (
	Apply Verdict = iota
	Spare
	HoldFound
	HoldCollision
	SpareUnsure
)

// Guards reports whether an existing row that no other writer has claimed can keep a change from being applied.
func (o Ownership) Guards() bool {
	owner := o.Role == Owner
	if o.Setting != nil {
		owner = *o.Setting
	}
	switch {
	case o.Tracked && o.OtherRole == Owner: // every such row is the other writer's, which no accept gives away
		return true
	case o.Overwrites:
		return false
	case o.Tracked && o.OtherRole != NoRole:
		return true
	}
	return !owner || o.KeepsOwn
}

// Judge decides a key's last change, which is a delete or else an upsert.
func (o Ownership) Judge(existing ExistingRow, deletes bool) Verdict {
	others := existing.Writer != "" || o.Tracked && o.OtherRole == Owner
	switch {
	case others && deletes:
		return Spare
	case others:
		return HoldCollision
	case !o.Guards(), existing.Matches:
		return Apply
	case !o.Tracked && !existing.Contested: // the row may well be the sink's
		return Apply
	case !deletes:
		return HoldFound
	case existing.Contested, existing.Compared:
		return Spare
	}
	return SpareUnsure
}

// Hold returns the reason for which a verdict keeps a change from being applied, or nil if it gives none.
func (v Verdict) Hold(existing ExistingRow, version int64) *Hold {
	switch v {
	case HoldFound:
		return &Hold{Kind: problem.FoundRows, Version: version}
	case SpareUnsure:
		return &Hold{Kind: problem.UnsortedRows, Version: version}
	case HoldCollision:
		return &Hold{Kind: problem.KeyCollision, By: existing.Writer, Version: version}
	}
	return nil
}

// OwnerUnknown is why a table waits that holds other rows at the first look.
func OwnerUnknown(sinkName, target string) *problem.Problem {
	setting := "sinks." + sinkName + ".owns_rows"
	return problem.New(problem.OwnerUnknown,
		target+" holds rows that this sink did not write, so the table waits",
		"set "+setting+" to false if they are to be kept, then start again or deploy",
	).Or("if the table is only a copy, whose rows may be replaced and deleted, set " + setting +
		" to true, then start again or deploy")
}
