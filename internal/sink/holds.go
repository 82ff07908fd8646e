package sink

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Holds are the keys whose last change was not applied, because it would have harmed someone
// else's row. The change itself is not kept: a resync brings it again.
type Holds map[string]Hold

// Hold is why a change was not applied.
type Hold struct {
	Kind problem.Kind `json:"kind"`
	// By names the other writer, or the table that refers to the row.
	By      string `json:"by,omitempty"`
	Version int64  `json:"version"`
	// Key is the record's, for a collision that is worth another try.
	Key string `json:"key,omitempty"`
}

const (
	// maxHolds keeps the bookkeeping small. Past it, one entry stands for all further keys of its kind.
	maxHolds = 1000
	// others starts the key of such an entry. No KeyText starts so.
	others       = "other "
	maxKeyText   = 100
	maxRecordKey = 300
)

// KeyText shows a key, the same whether it is a record's or exact.
func KeyText(key change.Row) string {
	parts := make([]string, len(key))
	for i, v := range key {
		parts[i] = v.Data
		if v.Kind != change.Number {
			parts[i] = strconv.Quote(v.String())
		}
	}
	text := "(" + strings.Join(parts, ", ") + ")"
	if len(text) > maxKeyText {
		return fmt.Sprintf("%.60s… %.8x", text, sha256.Sum256([]byte(text)))
	}
	return text
}

// Hold notes that a record was not applied. Another tool's record has no resync to bring it again,
// so for that it returns the error with which its batch has to wait.
func (s *TargetState) Hold(route Route, sinkName string, record *Record, hold Hold) error {
	if hold.Kind == problem.UnsortedRows {
		s.noteUnsureDelete()
		return nil
	}
	key := KeyText(record.Key.Values)
	if record.Stamp.Stream == 0 {
		p := hold.problem(route.Table, sinkName, "", "a change")
		p.Detail = key
		return p
	}
	if _, known := s.Held[key]; !known && len(s.Held) >= maxHolds {
		key = others + string(hold.Kind)
	} else if hold.Kind == problem.KeyCollision && len(record.Raw.Key) <= maxRecordKey {
		hold.Key = string(record.Raw.Key)
	}
	if s.Held == nil {
		s.Held = Holds{}
	}
	s.Held[key] = hold
	return nil
}

// noteUnsureDelete reports a row that stays though the source has deleted its key. No resync brings that delete
// again, so it is an extra row and no hold. No record was lost either, so the sweeps under way still run.
func (s *TargetState) noteUnsureDelete() {
	d := Divergence{
		Kind: problem.ExtraRows, Extra: true, Unsorted: true,
		Reason: "the sink kept rows whose keys the source deleted with no whole old row to compare",
	}
	if earlier := s.Diverged; earlier != nil { // which needs its own cure first
		d.Kind = earlier.Kind
		d.Reason = earlier.Reason
	}
	s.Diverge(d)
}

// Release forgets a key's hold, and reports whether it had one.
func (h Holds) Release(key change.Row) bool {
	if len(h) == 0 {
		return false
	}
	text := KeyText(key)
	_, held := h[text]
	delete(h, text)
	return held
}

// Contests reports whether the source's row of a key may have been kept from the target.
func (h Holds) Contests(key change.Row) bool {
	return len(h) > 0 && (h[KeyText(key)].Kind == problem.FoundRows || h[others+string(problem.FoundRows)].Kind != "")
}

// Has reports whether any key is held for a reason.
func (h Holds) Has(kind problem.Kind) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(h)), func(hold Hold) bool { return hold.Kind == kind })
}

// expire forgets the holds from before a version since which every row has come again.
func (h Holds) expire(version int64) {
	maps.DeleteFunc(h, func(_ string, hold Hold) bool { return hold.Version < version })
}

// problems returns one problem for each reason, with the first few keys.
func (h Holds) problems(table change.Name, sinkName, resync string) (found []problem.Problem) {
	const shown = 5
	var reasons []Hold
	keys := map[Hold][]string{}
	for _, key := range slices.Sorted(maps.Keys(h)) {
		reason := Hold{Kind: h[key].Kind, By: h[key].By}
		if keys[reason] == nil {
			reasons = append(reasons, reason)
		}
		keys[reason] = append(keys[reason], key)
	}
	for _, reason := range reasons {
		held := keys[reason]
		count := fmt.Sprint(len(held), " changes")
		if strings.HasPrefix(held[len(held)-1], others) {
			count = "at least " + count
		}
		p := reason.problem(table, sinkName, ", then "+resync, count)
		p.Reason += ": " + strings.Join(held[:min(len(held), shown)], " ")
		found = append(found, *p)
	}
	return found
}

// problem says why some changes were not applied. Its cure ends with the step that brings them again.
func (h Hold) problem(table change.Name, sinkName, lastStep, changes string) *problem.Problem {
	reason := "the sink did not apply " + changes + ", as "
	switch h.Kind {
	case problem.KeyCollision:
		p := problem.New(h.Kind, reason+h.By+" has rows with the same keys in this target",
			"give the rows different keys on the source, give each table a target of its own, "+
				"or give each a shard transform under which their names differ"+lastStep)
		if _, pipeline, other := strings.Cut(h.By, ofPipeline); other {
			return p.Or("if that pipeline is retired or was renamed, " +
				"run binwake forget for its sink with a configuration of the name " + pipeline + lastStep)
		}
		return p
	case problem.Referenced:
		return problem.New(h.Kind, reason+"rows of "+h.By+" on the target refer to the rows", unreferCure+lastStep)
	}
	return problem.New(h.Kind, reason+"the target has other rows under the same keys",
		"to overwrite them, run "+AcceptCommand(table, sinkName),
	).Or("to keep them, give them other keys on the target" + lastStep)
}

const unreferCure = "on the target, change or delete the rows that refer to them"
