package capture

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/source"
)

// signal queues the resyncs that rows inserted into the signal table ask for. Signals are rare,
// so the table's definition is not followed but looked up.
func (e *engine) signal(ctx context.Context, rows source.Rows) error {
	seen, err := e.readTable(ctx, rows.Table())
	if err != nil {
		return err
	}
	definition := seen.table
	changes, err := decode(ctx, rows, definition)
	if errors.Is(err, source.ErrMisfit) {
		e.Log.Warn("a signal cannot be read; check the user's SELECT privilege on its table, and insert it again",
			"table", rows.Table().String())
		return nil
	}
	for _, c := range changes {
		if c.Op == change.Insert {
			e.runSignal(func(column string) string {
				if at := caseless.Position(definition, column); at >= 0 {
					return c.After[at].Data
				}
				return ""
			})
		}
	}
	return err
}

// runSignal reads a row of maxwell.bootstrap, or of Debezium's signal table.
func (e *engine) runSignal(field func(column string) string) {
	var data struct {
		Collections []string `json:"data-collections"`
	}
	switch kind := field("type"); {
	case kind == "snapshot-window-open" || kind == "snapshot-window-close": // a Debezium that still runs writes these
		return
	case kind == "execute-snapshot":
		_ = json.Unmarshal([]byte(field("data")), &data) // then it names no table
	case field("table_name") != "":
		data.Collections = []string{regexp.QuoteMeta(field("database_name") + "." + field("table_name"))}
	}
	found := false
	for _, expression := range data.Collections {
		pattern, err := regexp.Compile(`(?i)^(?:` + expression + `)$`)
		for name, t := range e.tables {
			if err == nil && t.isReadable() && pattern.MatchString(name.String()) {
				e.Log.Info("a signal asked for a resync", "table", name.String())
				e.enqueueRequested(t, &checkpoint.Job{Reason: "a signal asked for it"})
				found = true
			}
		}
	}
	if !found && e.pipeline == nil {
		e.Log.Warn("a signal is not a bootstrap or execute-snapshot of a captured table, and was passed over")
	}
}
