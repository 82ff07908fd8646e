package capture

import (
	"context"
	"errors"
	"fmt"

	"github.com/binwake/binwake/internal/binlog"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
)

// Rows publishes one event's changes, and queues the reads that they call for.
func (e *engine) Rows(ctx context.Context, rows *binlog.Rows) error {
	if signals := e.Config.Source.SignalTable; signals != "" && signals == rows.Table.String() {
		if err := e.signal(ctx, rows); err != nil {
			return err
		}
	}
	t := e.tables[rows.Table]
	switch {
	case t == nil && !e.Config.Source.Captures(rows.Table):
		if rows.HidesCascades() {
			e.cascadeUnknown(rows.Table)
		}
		return nil
	case t == nil:
		t = e.entry(rows.Table)
	case !t.Captured && (!rows.HidesCascades() || len(e.childIndex()[t.Name]) == 0):
		return nil
	}
	changes, err := e.decode(ctx, t, rows)
	switch {
	case errors.Is(err, errMisfit) && t.SkipUntil == nil:
		err = e.doubt(ctx, t, err.Error())
	case errors.Is(err, errMisfit) || err == nil && t.SkipUntil != nil:
		if err = nil; rows.HidesCascades() {
			e.cascadeUnknown(t.Name)
		}
	case err == nil && t.Captured && usesMisspelledLabel(t.Definition, changes):
		err = e.doubt(ctx, t, "a row shows how to spell a label that the catalog cannot")
	case err == nil:
		err = e.follow(ctx, t, rows, changes)
	}
	if err != nil {
		return err
	}
	e.noteUnconfirmed(t, changes)
	return e.commitIfDue(ctx)
}

func usesMisspelledLabel(table *change.Table, changes []change.Change) bool {
	for at := range table.Columns {
		column := &table.Columns[at]
		for i := 0; i < len(changes) && len(column.Misspelled) > 0; i++ {
			if after := changes[i].After; after != nil && column.HoldsMisspelled(after[at]) {
				return true
			}
		}
	}
	return false
}

var errMisfit = errors.New("its rows do not fit the known definition")

func (e *engine) decode(ctx context.Context, t *table, rows *binlog.Rows) ([]change.Change, error) {
	if t.Definition == nil {
		return nil, errMisfit
	}
	if t.decoder == nil {
		ctx, cancel := context.WithTimeout(ctx, sourceLimit)
		defer cancel()
		decoder, err := e.source.Decoder(ctx, t.Definition)
		if err != nil {
			return nil, err
		}
		t.decoder = decoder
	}
	changes, err := t.decoder.Decode(rows)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMisfit, err)
	}
	return changes, nil
}

func (e *engine) follow(ctx context.Context, t *table, rows *binlog.Rows, changes []change.Change) error {
	var children []child
	if rows.HidesCascades() {
		children = e.childIndex()[t.Name]
	}
	for i := range changes {
		c := &changes[i]
		for _, child := range children {
			e.cascade(t, child, c)
		}
		if t.channel == nil {
			continue
		}
		if err := e.publish(ctx, t, c); err != nil {
			return err
		}
	}
	if t.channel != nil {
		e.advanced[t] = struct{}{}
	}
	return nil
}

// publish sends a change, or has its row read again if the binlog holds only a part of it.
func (e *engine) publish(ctx context.Context, t *table, c *change.Change) error {
	lacksKey := func(row change.Row) bool { return !row.Complete() && (len(t.key) == 0 || !row.Pick(t.key).Complete()) }
	if lacksKey(c.Before) || lacksKey(c.After) {
		e.fallBack(t, unseenChange("a partial row image lacks the key"))
		return nil
	}
	if c.After.Complete() {
		t.reading.note(c.Before, c.After)
		return t.channel.Change(ctx, c)
	}
	key := c.After.Pick(t.key)
	e.gather(t, checkpoint.Job{Reason: "the binlog has partial row images", Exact: true}, t.Definition.Key, key)
	if c.Before == nil || c.Before.Pick(t.key).Identity() == key.Identity() {
		return nil
	}
	return e.publish(ctx, t, &change.Change{Op: change.Delete, Before: c.Before, Origin: c.Origin})
}

// noteUnconfirmed remembers a row through which a snapshot can wait for this transaction to show.
func (e *engine) noteUnconfirmed(t *table, changes []change.Change) {
	if len(changes) == 0 || len(t.key) == 0 || e.source.ShowsCommits() {
		return
	}
	if key := changes[len(changes)-1].Image().Pick(t.key); key.Complete() {
		e.unconfirmed = &checkpoint.RowRef{Table: t.Name, Key: key}
	}
}

// Unreliable implements binlog.Handler.
func (e *engine) Unreliable(reason string, names []change.Name) {
	if names == nil {
		for name := range e.tables {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if t := e.tables[name]; t != nil {
			e.fallBack(t, unseenChange(reason))
			e.cascadeUnknown(name)
		}
	}
}
