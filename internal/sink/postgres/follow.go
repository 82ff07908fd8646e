package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
)

// follow reports whether the table now has the new definition. An ALTER that fails on stale rows must not hold up
// the sweep that removes them, so it is tried again at each later marker.
//
// After a refusal it tries, in turn: dropping the foreign keys that are in the way; emptying the table, if a resync
// follows; and only widening.
func (e *evolution) follow(ctx context.Context, have *change.Table) (followed bool, err error) {
	const errKeyLost = "42830" // no unique index is left for a foreign key
	have, err = e.retypeAhead(ctx, have, e.followedType)
	if have == nil {
		return false, err
	}
	try := func(withoutForeignKeys bool) error {
		return e.orPlainly(ctx, func(want *change.Table) error {
			if touched := e.touched(have); withoutForeignKeys && len(touched) > 0 {
				if err := e.dropForeignKeys(ctx, touched); err != nil {
					return err
				}
			}
			return e.reshape(ctx, have, want)
		})
	}
	err = try(false)
	if dbconn.Is(err, errForeignKey, errTypes, errDependents, errKeyLost) {
		err = try(true)
	}
	if isRowError(err) && e.marker.Resync && e.run.MayEmpty() {
		err = e.run.Empty(ctx)
		if err == nil {
			err = try(true)
		}
	}
	if !isRefusal(err) {
		return err == nil, err
	}
	e.state.FailedFrom = cmp.Or(e.state.FailedFrom, e.state.Definition)
	e.state.Failure = dbconn.Scrub(err).Error()
	return false, e.widen(ctx, have)
}

// heir returns what one of the source's earlier columns is now, or nil if it was dropped.
func (e *evolution) heir(name string) *change.Column {
	c := e.to.Column(change.NewName(e.marker.Renamed, name))
	if c == nil || change.OldName(e.marker.Renamed, c.Name) != name {
		return nil
	}
	return c
}

// touched names the target's columns that go, change their type or lose an index.
func (e *evolution) touched(have *change.Table) (names []string) {
	for i := range e.from.Columns {
		was := &e.from.Columns[i]
		if now := e.heir(was.Name); now == nil || isRetyped(was, now) {
			names = append(names, was.Name)
		}
	}
	for _, index := range e.endedIndexes(have) {
		names = append(names, index.Columns()...)
	}
	return names
}

func isRetyped(was, now *change.Column) bool {
	return was.Native.Declared != now.Native.Declared || was.Native.Collation != now.Native.Collation
}

// endedIndexes returns the target's copies of the indexes that the source no longer has.
func (e *evolution) endedIndexes(have *change.Table) (ended []change.Index) {
	for _, index := range withNamesOf(have, e.from).Indexes {
		renamed := index
		renamed.Parts = slices.Clone(index.Parts)
		for i := range renamed.Parts {
			renamed.Parts[i].Column = change.NewName(e.marker.Renamed, renamed.Parts[i].Column)
		}
		if !hasIndex(e.to, renamed) {
			ended = append(ended, index)
		}
	}
	return ended
}

// reshape gives the table the source's columns and key. It drops only what the source had, so the target's own columns
// and indexes stay.
func (e *evolution) reshape(ctx context.Context, have, want *change.Table) error {
	if err := e.do(ctx, slices.Concat(e.drops(have), e.renames(have))...); err != nil {
		return err
	}
	renamed := make([]string, len(e.state.Unconstrained))
	for i, name := range e.state.Unconstrained {
		renamed[i] = change.NewName(e.marker.Renamed, name)
	}
	e.state.Unconstrained = renamed
	have, err := e.readTable(ctx)
	if err != nil {
		return err
	}
	for i := range want.Columns {
		c := &want.Columns[i]
		if h := have.Column(c.Name); h != nil {
			if err := e.redefine(ctx, *h, c, inPrimaryKey(have, c.Name)); err != nil {
				return err
			}
		}
	}
	if err := e.addColumns(ctx, have, want); err != nil {
		return err
	}
	e.state.Staged = e.marker.Version
	e.state.FailedFrom = nil
	e.state.Failure = ""
	missing := slices.DeleteFunc(slices.Clone(want.Indexes), func(x change.Index) bool {
		return !isOn(x, want.Key) || hasIndex(have, x) || x.Kind != change.Primary && have.HasUniqueWithin(want.Key)
	})
	return e.addIndexes(ctx, missing)
}

// drops removes what the source has dropped, and first the expressions that would keep a column from changing.
func (e *evolution) drops(have *change.Table) (statements []string) {
	for _, index := range e.endedIndexes(have) {
		statements = append(statements, dropIndex(e.target, index.Name)...)
	}
	var generated, plain []string
	for i := range have.Columns {
		h := &have.Columns[i]
		now := e.heir(h.Name)
		// A column of the target's own has to go if one of the source's takes its name.
		displaced := slices.ContainsFunc(e.marker.Renamed, func(r change.Rename) bool {
			return r.To == h.Name && have.Column(r.From) != nil && now == nil
		})
		drop := alterTable(e.target, "DROP COLUMN "+sqltext.Ident(h.Name))
		switch gone := displaced || now == nil && e.from.Column(h.Name) != nil; {
		case gone && h.Native.Generated != "":
			generated = append(generated, drop)
		case gone:
			plain = append(plain, drop)
		case now != nil && h.Native.Generated != "" && e.disturbs(h):
			generated = append(generated, makeOrdinary(e.target, h))
		}
	}
	return slices.Concat(statements, generated, plain)
}

// disturbs reports whether a generated column uses one that goes or changes its type.
func (e *evolution) disturbs(generated *change.Column) bool {
	return slices.ContainsFunc(e.from.Columns, func(was change.Column) bool {
		now := e.heir(was.Name)
		return (now == nil || isRetyped(&was, now)) && change.Mentions(generated.Native.Generated, was.Name)
	})
}

// renames goes by way of temporary names, as two columns may swap theirs.
func (e *evolution) renames(have *change.Table) []string {
	var away, back []string
	for i, r := range e.marker.Renamed {
		if have.Column(r.From) != nil && e.heir(r.From) != nil {
			temporary := fmt.Sprint("_binwake_", i)
			away = append(away, alterTable(e.target, "RENAME "+sqltext.Ident(r.From)+" TO "+temporary))
			back = append(back, alterTable(e.target, "RENAME "+temporary+" TO "+e.columnName(r.To)))
		}
	}
	return append(away, back...)
}

// redefine changes what the source has changed in a column. The target may have reasons for its other differences.
func (e *evolution) redefine(ctx context.Context, have change.Column, want *change.Column, isPrimary bool) error {
	was := e.from.Column(change.OldName(e.marker.Renamed, want.Name))
	if was == nil {
		was = &have
	}
	var statements []string
	alter := func(clause string) { statements = append(statements, alterColumn(e.target, want.Name, clause)) }
	if isOutdated(&have, was, want) {
		statements = append(statements, makeOrdinary(e.target, &have))
	}
	retypes := isRetyped(was, e.to.Column(want.Name)) && isRetyped(&have, want) ||
		!holds(&have, want) && widens(&have, want)
	renumbers := was.Native.AutoIncrement != want.Native.AutoIncrement || was.Native.Identity != want.Native.Identity
	redefaults := renumbers || defaultOf(was) != defaultOf(want) || retypes && !widens(&have, want)
	switch {
	case !redefaults || have.Native.Generated != "":
	case have.Native.Identity != "":
		alter("DROP IDENTITY")
		have.Native.AutoIncrement = false
	default:
		alter("DROP DEFAULT")
		have.Native.AutoIncrement = false
	}
	if retypes {
		statements = append(statements, e.retype(e.target, &have, want))
	}
	if want.Nullable && !have.Nullable && !isPrimary {
		alter("DROP NOT NULL")
	}
	if err := e.do(ctx, statements...); err != nil {
		return err
	}
	if !redefaults && (want.Nullable || !was.Nullable) {
		return nil
	}
	return e.constrain(ctx, &have, want)
}

func defaultOf(c *change.Column) string {
	if c.Native.Default == nil {
		return ""
	}
	return c.Native.Default.Expression
}
