package board

import (
	"encoding/json"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Failure is why an invocation failed. It holds until the sink's consumer group has passed its offset.
type Failure struct {
	Problem   problem.Problem `json:"problem"`
	Partition int32           `json:"partition"`
	Offset    int64           `json:"offset"`
	Time      time.Time       `json:"time"`
	// Since is when the sink first failed in this way at this offset.
	Since time.Time `json:"since,omitzero"`
}

// Stall says since when a sink with records to apply has stood at one point. It holds while the sink is there.
type Stall struct {
	Point string    `json:"point"`
	Since time.Time `json:"since"`
}

// Verified is the last comparison that ended with no difference.
type Verified struct {
	// Equal is when the last comparison began in which every row was seen to be equal.
	Equal time.Time `json:"equal,omitzero"`
	// Token is the one that the sink's bookkeeping had then. Another target, or a replay, has another.
	Token string `json:"token,omitempty"`
	// Covers is the time up to which differences that were found no longer hold.
	Covers time.Time `json:"covers"`
	// Gap, if set, names the records that the sink had lost and was found not to need.
	Gap string `json:"gap,omitempty"`
}

// MaxKeys is how many keys a list holds.
const MaxKeys = 1000

// maxKeyBytes keeps a Difference within one record.
const maxKeyBytes = 50 << 10

// Difference is the rows that are known to differ. It holds until a Verified covers it.
type Difference struct {
	// Time is when the last of them was found.
	Time    time.Time `json:"time"`
	Changed int       `json:"changed,omitempty"`
	Missing int       `json:"missing,omitempty"`
	Extra   int       `json:"extra,omitempty"`
	// Discarded counts the changes whose dead letters were closed without them.
	Discarded int `json:"discarded,omitempty"`
	// Keys lists the first of the rows that are not extra, and Extras the first of those that are.
	Keys   Keys `json:"keys,omitempty"`
	Extras Keys `json:"extras,omitempty"`
	// Columns names every column in which a row differs.
	Columns []string `json:"columns,omitempty"`
	// Damage is why the target's rows could not be read at all.
	Damage *problem.Problem `json:"damage,omitempty"`
}

// Keys is a bounded list.
type Keys []change.Row

// Add adds a key, if there is room.
func (k *Keys) Add(key change.Row) {
	if len(*k) >= MaxKeys {
		return
	}
	size := key.Size()
	for _, listed := range *k {
		size += listed.Size()
	}
	if size <= maxKeyBytes {
		*k = append(*k, key)
	}
}

// Listed reports whether Keys has every row that is not extra.
func (d *Difference) Listed() bool { return len(d.Keys) >= d.Changed+d.Missing+d.Discarded }

// Bookmark is where the audit goes on with a table after a restart.
type Bookmark struct {
	Comparison json.RawMessage `json:"comparison"`
}

// Queue says when a sink was last seen at work on new tables, while others waited for their first turn.
type Queue struct {
	Moved time.Time `json:"moved"`
}

// Inspection is a look at all of a sink's tables on its target.
type Inspection struct {
	Began time.Time `json:"began"`
	// Until is when the next one is overdue, and this one no longer holds.
	Until time.Time `json:"until"`
	// Suspects lists the tables that had a problem, or could not be seen.
	Suspects []change.Name `json:"suspects,omitempty"`
}

// DeadLetters counts the open dead letters, as of some offsets. Whoever reads it counts only what came after them.
type DeadLetters struct {
	// Topic is kafka.dead_letter_topic as it was set then.
	Topic string `json:"topic,omitempty"`
	// Start and End are the offsets of the dead-letter topic that were counted.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Requests is the offset up to which the control topic was searched for letters that were closed.
	Requests int64             `json:"requests"`
	Counts   []DeadLetterCount `json:"counts,omitempty"`
}

// DeadLetterCount is the open letters from one partition of one place.
type DeadLetterCount struct {
	Place
	Partition int32 `json:"partition"`
	Count     int   `json:"count"`
	// First and Last are the lowest and the highest offset that their records had.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Of counts a place's letters.
func (l *DeadLetters) Of(place Place) (count int) {
	for _, c := range l.Counts {
		if c.Place == place {
			count += c.Count
		}
	}
	return count
}

// Cutoffs is what capture has found under the settings with the digest Hiding.
type Cutoffs struct {
	Hiding string        `json:"hiding"`
	Tables []TableCutoff `json:"tables,omitempty"`
	// Views has the same for each sink's view, by the sink's name.
	Views map[string]*Cutoffs `json:"views,omitempty"`
}

// TableCutoff is one table's cutoff.
type TableCutoff struct {
	Table change.Name `json:"table"`
	change.Cutoff
	// HidingUnclear says that it is not known yet what the table hides.
	HidingUnclear bool `json:"doubted,omitempty"`
}

// Of returns a table's cutoff, which covers nothing if it has none.
func (c *Cutoffs) Of(table change.Name) TableCutoff {
	for _, t := range c.Tables {
		if t.Table == table {
			return t
		}
	}
	return TableCutoff{}
}
