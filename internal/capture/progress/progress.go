// Package progress shows how far snapshots have got: as a bar on a terminal, and as log lines elsewhere.
//
// It only shows what it is told, and no failure to draw reaches capture.
package progress

import (
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
)

const logInterval = 5 * time.Second

// Display shows the reads of whole tables. It is safe for concurrent use.
type Display struct {
	log      *slog.Logger
	terminal io.Writer

	mu     sync.Mutex
	tables map[change.Name]*table
	bar    *progressbar.ProgressBar
}

type table struct {
	rows, estimate int64
	logged         time.Time
}

// New returns a Display. With no terminal it only logs.
func New(log *slog.Logger, terminal io.Writer) *Display {
	return &Display{log: log, terminal: terminal, tables: map[change.Name]*table{}}
}

// Job reports a job's progress.
func (d *Display) Job(name change.Name, job checkpoint.Job, finished bool) {
	d.Rows(name, job.Rows, job.Estimate, finished)
}

// Rows reports that so many of about so many rows of a table were read.
func (d *Display) Rows(name change.Name, rows, estimate int64, finished bool) {
	d.report(name, rows, estimate, finished, "rows", rows)
}

// Applied is Rows for a read whose sinks are followed too. The bar shows what they have applied.
func (d *Display) Applied(name change.Name, rows, applied, estimate int64, finished bool) {
	d.report(name, applied, estimate, finished, "rows", rows, "applied", applied)
}

func (d *Display) report(name change.Name, rows, estimate int64, finished bool, counts ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.tables[name]
	if t == nil {
		t = &table{}
		d.tables[name] = t
	}
	t.rows = rows
	t.estimate = estimate
	switch {
	case finished:
		delete(d.tables, name)
		if d.bar != nil {
			_ = d.bar.Clear()
			d.bar = nil
		}
		d.log.With("table", name.String()).Info("read the table", counts...)
	case d.terminal != nil:
		d.draw(name)
	case time.Since(t.logged) > logInterval:
		t.logged = time.Now()
		d.log.With("table", name.String()).Info("reading the table", append(counts, "of_about", estimate)...)
	}
}

// draw shows one bar for all the tables that are being read.
func (d *Display) draw(name change.Name) {
	var rows, estimate int64
	for _, t := range d.tables {
		rows += t.rows
		estimate += max(t.estimate, t.rows+1)
	}
	if d.bar == nil {
		d.bar = progressbar.NewOptions64(estimate, progressbar.OptionSetWriter(d.terminal), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetPredictTime(true),
			progressbar.OptionSetWidth(24))
	}
	label := name.String()
	if others := len(d.tables) - 1; others > 0 {
		label = fmt.Sprintf("%d tables", others+1)
	}
	d.bar.Describe(label)
	d.bar.ChangeMax64(estimate)
	_ = d.bar.Set64(rows)
}
