package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/source"
)

// Once the stream has reached a look at the catalog, every row from before the look was delivered,
// so its definitions hold. Tables are followed by their OIDs, and columns by their numbers.

func (s *stream) between(ctx context.Context) error {
	l := s.watcher.reached(s.pass)
	if l == nil {
		return nil
	}
	names := s.differing(l)
	if len(names) == 0 {
		return nil
	}
	// A description in the stream may have taken a definition past the look. So only what the catalog still shows counts.
	asking, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	fresh, err := s.session.read(asking, catalog.Choice{Names: names})
	if isLocked(err) {
		s.watcher.insist()
		return nil
	}
	if err != nil {
		return explain(err)
	}
	var replaced []change.Name
	steady := true
	for _, name := range names {
		was, shown := s.known.named(name), l.tables[name]
		stable := sameEntry(shown, fresh[name])
		if !stable || !was.current {
			s.watcher.insist()
		}
		switch {
		case shown.Table == nil || !was.is(shown.Physical.OID):
			replaced = append(replaced, name)
			steady = steady && stable
		case stable:
			if err := s.settleTable(ctx, was, shown); err != nil {
				return err
			}
		}
	}
	if !steady { // tables that have traded names have to go together
		return nil
	}
	return s.settleNames(ctx, replaced, l)
}

// differing lists the names under which a look has something else than capture.
func (s *stream) differing(l *look) []change.Name {
	names := slices.AppendSeq(s.known.Tables(""), maps.Keys(l.tables))
	slices.SortFunc(names, change.Name.Compare)
	return slices.DeleteFunc(slices.Compact(names), func(name change.Name) bool {
		was, shown := s.known.named(name), l.tables[name]
		switch {
		case !s.session.shared.Watches(name.Database):
			return true
		case s.hasGap(shown): // capture holds it, and tries again by itself
			return !was.current
		case was.Table == nil || shown.Table == nil:
			return false
		}
		keyless := *was.Table
		keyless.Key = nil
		return change.Same(&keyless, shown.Table)
	})
}

func (s *stream) hasGap(shown catalog.Entry) bool {
	return shown.Gap != catalog.NoGap && s.session.shared.Captures(shown.Table.Name)
}

// reload sends capture to the catalog itself, where it finds out whether the table can be read.
func reload(name change.Name) source.Effect {
	return source.Effect{Name: name, Unknown: "the table's place in the publication has changed"}
}

func (s *stream) settleTable(ctx context.Context, was known, shown catalog.Entry) error {
	if !was.current || s.hasGap(shown) {
		return s.announce(ctx, &source.Statement{Effects: []source.Effect{reload(was.name)}, Appends: true})
	}
	old := was.Entry
	gained := unproven(newPartitions(old.Physical, shown.Physical))
	if len(gained) > 0 && s.session.areEmpty(ctx, gained) {
		old.Physical = new(*old.Physical)
		old.Physical.Partitions = slices.Concat(old.Physical.Partitions, gained)
	}
	return s.alter(ctx, old, shown, source.Position{}, "")
}

// alter announces a table's alterations. What was hidden in a table stays so once that is a
// partition, and the other way round.
func (s *stream) alter(ctx context.Context, old, now catalog.Entry, until source.Position, reason string) error {
	statements := alterations(old, now, until, reason)
	last, root := statements[len(statements)-1], now.Table.Name
	for _, p := range newPartitions(old.Physical, now.Physical) {
		if attached, found := s.known.find(p.OID, root); found {
			last.Lineage = append(last.Lineage, source.LineageStep{Kind: source.Exchanged, Table: root, From: attached.name})
		}
	}
	for _, p := range newPartitions(now.Physical, old.Physical) {
		s.detached[p.OID] = root
	}
	return s.announce(ctx, statements...)
}

// descent is the lineage of a table that capture has not known.
func (s *stream) descent(shown catalog.Entry) source.LineageStep {
	root, found := s.detached[shown.Physical.OID]
	if !found {
		root, found = s.known.rootOf(shown.Physical.OID)
	}
	if found {
		return source.LineageStep{Kind: source.Copied, Table: shown.Table.Name, From: root}
	}
	return creation(shown.Table)
}

// arrival is the effect of a table that is new under its name.
func (s *stream) arrival(shown catalog.Entry) source.Effect {
	name := shown.Table.Name
	if s.hasGap(shown) || !s.known.named(name).current {
		return reload(name)
	}
	return source.Effect{Name: name, Table: shown.Table, From: &name, Rewritten: "it is new under this name", Lax: true}
}

// settleNames follows the tables that were created, dropped or renamed, given the names that this concerns.
func (s *stream) settleNames(ctx context.Context, names []change.Name, l *look) error {
	present := map[uint32]change.Name{}
	for name, shown := range l.tables {
		present[shown.Physical.OID] = name
	}
	// A table's end comes first and by itself, so that a new one of its name is created anew.
	drops, moves := &source.Statement{}, &source.Statement{}
	origins := map[uint32]known{}
	for _, name := range names {
		was := s.known.named(name)
		if was.Table == nil {
			continue
		}
		oid := was.Physical.OID
		to, lives := present[oid]
		moved := lives && !s.known.named(to).is(oid)
		if moved {
			origins[oid] = was
		}
		switch {
		case !was.current && l.tables[name].Table == nil:
			moves.Effects = append(moves.Effects, reload(name))
		case !was.current:
		case !moved:
			drops.Effects = append(drops.Effects, source.Effect{Name: name})
			drops.Lineage = append(drops.Lineage, source.LineageStep{Kind: source.Dropped, Table: name})
		case l.tables[name].Table == nil:
			moves.Effects = append(moves.Effects, source.Effect{Name: name})
		}
	}
	var renames, later []source.LineageStep
	for _, name := range names {
		shown := l.tables[name]
		if shown.Table == nil {
			continue
		}
		moves.Effects = append(moves.Effects, s.arrival(shown))
		switch origin, moved := origins[shown.Physical.OID]; {
		case moved && origin.current:
			renames = append(renames, source.LineageStep{Kind: source.Moved, Table: name, From: origin.name})
			later = append(later, alteredColumns(origin.Entry, shown))
		case moved: // capture may keep the old name for a while
			moves.Lineage = append(moves.Lineage, source.LineageStep{Kind: source.Copied, Table: name, From: origin.name})
		case s.known.named(name).current:
			later = append(later, s.descent(shown))
		}
	}
	moves.Lineage = slices.Concat(moves.Lineage, inTurn(renames), later)
	return s.announce(ctx, drops, moves)
}

// inTurn orders renames so that each finds its new name free. Tables that have traded names go by a spare one.
func inTurn(renames []source.LineageStep) (ordered []source.LineageStep) {
	for len(renames) > 0 {
		free := slices.IndexFunc(renames, func(step source.LineageStep) bool {
			return !slices.ContainsFunc(renames, func(other source.LineageStep) bool { return other.From == step.Table })
		})
		if free >= 0 {
			ordered = append(ordered, renames[free])
			renames = slices.Delete(renames, free, free+1)
			continue
		}
		from := renames[0].From
		spare := change.Name{Database: from.Database, Table: fmt.Sprintf("%s (renamed)", from.Table)}
		ordered = append(ordered, source.LineageStep{Kind: source.Moved, Table: spare, From: from})
		renames[0].From = spare
	}
	return ordered
}
