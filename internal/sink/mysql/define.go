package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/catalog"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/mysql/tabledef"
)

func (s *session) Define(ctx context.Context, marker *change.Marker) error {
	server, err := s.describe(ctx)
	if err != nil {
		return err
	}
	have, err := s.readTable(ctx, s.target)
	if err != nil {
		return err
	}
	// After an ALTER that failed, the table is still at the definition from before it.
	previous := cmp.Or(s.state.FailedFrom, s.state.Definition)
	e := evolution{from: adapt(previous, s.cfg, server), to: adapt(marker.Table, s.cfg, server), renamed: marker.Renamed}
	e.to.Name = s.target
	evolved := previous != nil && (len(e.renamed) > 0 || !sameShape(previous, marker.Table))
	// A column that the source has added again may still have its old labels on the target. A search
	// that runs out of time closes its connection, so it does not use the one that holds the locks.
	if evolved && have != nil && len(s.state.Leftovers) > 0 {
		if err := catalog.RecoverLabels(ctx, s.pool, have); err != nil {
			return err
		}
	}
	restoreLabels(have, e.from, e.to)
	e.keepOrdinary(have)
	s.shared, err = s.run.SharedColumns(ctx)
	if err != nil {
		return err
	}
	if have != nil {
		if err := s.prepare(ctx, have, e, marker); err != nil {
			return err
		}
	}
	followed := false
	switch {
	case s.cfg.SchemaEvolution == config.EvolveNone:
	case have == nil:
		s.run.NoteMissingTable(marker)
		followed = true
		err = s.create(ctx, e.to, marker.Table.StorageEngine)
	case s.cfg.SchemaEvolution == config.EvolveFollow && evolved && !s.harmsOthers(marker):
		followed, err = s.follow(ctx, have, e, marker)
	default:
		err = s.widen(ctx, have, e, marker)
	}
	if err != nil {
		return err
	}
	if err := s.fillForeign(ctx, have, marker); err != nil {
		return err
	}
	if followed {
		s.state.FailedFrom = nil
		s.state.Failure = ""
	} else if evolved {
		// To MySQL, a name in another case is the same column, so such a rename leaves nothing undone.
		declined := *marker
		declined.Renamed = slices.DeleteFunc(slices.Clone(marker.Renamed), func(r change.Rename) bool {
			return caseless.Equal(r.From, r.To)
		})
		s.run.NoteDeclined(e.from, e.to, &declined)
	}
	return s.review(ctx, e.to, marker)
}

// prepare notes what an ALTER would hide, and drops the checks that the source has ended.
func (s *session) prepare(ctx context.Context, have *change.Table, e evolution, marker *change.Marker) error {
	// An ALTER that was cut off may have left a column under its temporary name.
	has := func(column string) bool {
		at := slices.IndexFunc(e.renamed, func(r change.Rename) bool { return r.From == column })
		return hasColumn(have)(column) || at >= 0 && hasColumn(have)(temporaryName(marker.Version, at))
	}
	s.run.NoteOmitted(e.from, e.to, marker, has)
	if err := s.noteOldValues(ctx, have, marker); err != nil {
		return err
	}
	if e.from == nil || s.cfg.SchemaEvolution == config.EvolveNone {
		return nil
	}
	return s.dropChecks(ctx, s.copiesOf(have, e.endedChecks()))
}

// sameShape compares two definitions but for their checks and storage engines, which no sink copies.
func sameShape(a, b *change.Table) bool {
	a = a.Clone()
	a.Checks = b.Checks
	a.StorageEngine = b.StorageEngine
	return change.Same(a, b)
}

// create makes an InnoDB table, unless only the source's engine can hold the definition.
func (s *session) create(ctx context.Context, t *change.Table, engine string) error {
	if err := s.run.BeforeCreate(ctx); err != nil {
		return err
	}
	try := func(t *change.Table) error {
		statement, err := createStatement(t)
		if err != nil {
			return err
		}
		// Strict mode refuses two labels that the catalog showed as the same, with "?". There are no rows to harm.
		return s.laxly(ctx, func() error { return s.exec(ctx, statement) })
	}
	err := try(t)
	if dbconn.Is(err, dbconn.ErrUnknownDatabase) {
		err = s.exec(ctx, createDatabaseStatement(t))
		if err == nil {
			err = try(t)
		}
	}
	plain := withoutNewExpressions(t, nil)
	if isRefusal(err) && try(plain) == nil {
		return nil
	}
	plain.StorageEngine = engine
	if isRefusal(err) && (engine == "myisam" || engine == "aria") && try(plain) == nil {
		return nil
	}
	return err
}

// alter runs an ALTER TABLE with some clauses, outside strict mode if lax is set.
func (s *session) alter(ctx context.Context, clauses []string, lax bool) error {
	if len(clauses) == 0 {
		return nil
	}
	run := func() error {
		return s.exec(ctx, "/* binwake */ ALTER TABLE "+sqltext.Table(s.target)+" "+strings.Join(clauses, ", "))
	}
	if !lax {
		// Strict mode refuses any ALTER of a table that has two equal labels, as create may have left it.
		const errDuplicateLabel = 1291
		if err := run(); !dbconn.Is(err, errDuplicateLabel) {
			return err
		}
	}
	return s.laxly(ctx, run)
}

const refusedExpression = "a column was added without its expression or default, which the target refused, " +
	"so older rows lack its values"

// widen adds and widens columns. If the target refuses that, it tries without their expressions and defaults.
func (s *session) widen(ctx context.Context, have *change.Table, e evolution, marker *change.Marker) error {
	a := widen(have, e)
	if a.err != nil {
		return a.err
	}
	err := s.alter(ctx, a.clauses, marker.Lax)
	if !isRefusal(err) {
		return err
	}
	s.state.Failure = dbconn.Scrub(err).Error()
	e.to = withoutNewExpressions(e.to, nil)
	err = s.alter(ctx, widen(have, e).clauses, marker.Lax)
	if isRefusal(err) {
		return nil // review reports what is amiss
	}
	if err == nil {
		s.run.NoteStale(marker, refusedExpression)
	}
	return err
}

// follow reports whether the table now has the new definition. An ALTER that fails on stale rows
// must not hold up the sweep that removes them, so it is tried again at each later marker.
//
// After a refusal it tries, in turn: removing what is in the way; leaving out new expressions and defaults;
// emptying the table, if a resync follows; leaving out the new indexes; and only widening.
func (s *session) follow(ctx context.Context, have *change.Table, e evolution, marker *change.Marker) (followed bool, err error) {
	have, e.moving, err = s.stageRenames(ctx, have, e, marker.Version)
	if err != nil {
		return false, err
	}
	a := follow(have, e)
	if a.err != nil {
		return false, a.err
	}
	lax := marker.Lax || s.state.FailedFrom != nil
	try := func() error { return s.alter(ctx, slices.Concat(a.clauses, a.indexes), lax) }
	err = try()
	if isRefusal(err) {
		err = s.removeObstacles(ctx, have, err, a.touched)
		if err == nil {
			err = try()
		}
	}
	if plain := withoutNewExpressions(e.to, e.from); isRefusal(err) && !change.Same(plain, e.to) {
		simpler := follow(have, evolution{from: e.from, to: plain, renamed: e.renamed, moving: e.moving})
		err := s.alter(ctx, slices.Concat(simpler.clauses, simpler.indexes), lax)
		if err == nil {
			s.run.NoteStale(marker, refusedExpression)
			return true, nil
		}
		if !isRefusal(err) {
			return false, err
		}
	}
	if dbconn.Is(err, rowsInTheWay...) && marker.Resync {
		err = s.makeWay(ctx, err)
		if err == nil {
			err = try()
		}
	}
	if !isRefusal(err) {
		return err == nil, err
	}
	s.state.FailedFrom = cmp.Or(s.state.FailedFrom, s.state.Definition)
	s.state.Failure = dbconn.Scrub(err).Error()
	err = s.alter(ctx, a.clauses, lax)
	if err == nil {
		// Only the new indexes are missing.
		s.state.FailedFrom = marker.Table.Clone()
		s.state.FailedFrom.Indexes = nil
		return false, nil
	}
	if !isRefusal(err) {
		return false, err
	}
	return false, s.widen(ctx, have, e, marker)
}

// stageRenames returns the renames that are still to do. Where a renamed column's old name lives
// on, as in a swap, the table does not show whether that was done. Such columns first get
// temporary names, and the state says that they did.
func (s *session) stageRenames(
	ctx context.Context, have *change.Table, e evolution, version int64,
) (*change.Table, []change.Rename, error) {
	var moving []change.Rename
	var clauses []string
	var w renderer
	ambiguous := slices.ContainsFunc(e.renamed, func(rename change.Rename) bool {
		return caseless.Column(e.to, rename.From) != nil && !caseless.Equal(rename.From, rename.To)
	})
	for i, rename := range e.renamed {
		temporary := temporaryName(version, i)
		column := caseless.Column(have, rename.From)
		switch {
		case caseless.Column(have, temporary) != nil:
			rename.From = temporary
		case column == nil || s.state.Staged == version:
			continue
		case ambiguous:
			staged := *column
			staged.Name = temporary
			rename.From = temporary
			clauses = append(clauses, "CHANGE COLUMN "+sqltext.Ident(column.Name)+" "+w.column(&staged))
		}
		moving = append(moving, rename)
	}
	if !ambiguous || w.err != nil {
		return have, moving, w.err
	}
	if err := s.alter(ctx, clauses, false); err != nil {
		return nil, nil, err
	}
	s.state.Staged = version
	if err := s.run.CommitState(ctx); err != nil {
		return nil, nil, err
	}
	have, err := s.readTable(ctx, s.target)
	return have, moving, err
}

// harmsOthers reports whether a marker drops, renames or retypes a column that another writer still has in its old form,
// or has one that another writer has widened already.
func (s *session) harmsOthers(marker *change.Marker) bool {
	return slices.ContainsFunc(s.shared, func(theirs change.Column) bool {
		before, after := caseless.Column(s.state.Definition, theirs.Name), caseless.Column(marker.Table, theirs.Name)
		renamed := !caseless.Equal(caseless.NewName(marker.Renamed, theirs.Name), theirs.Name)
		if before != nil && after != nil && before.SameType(after) && !after.SameType(&theirs) {
			return isForeign(after) || isForeign(&theirs) || !tabledef.Holds(after, &theirs)
		}
		return before != nil && before.SameType(&theirs) && (renamed || after == nil || !after.SameType(before))
	})
}

// temporaryName is where stageRenames moves the column of one of a marker's renames.
func temporaryName(version int64, rename int) string {
	return fmt.Sprintf("_binwake_%d_%d", version, rename)
}
