package function

import (
	"context"
	"errors"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/board"
)

var errCaptureIsBehind = errors.New(
	"capture has not started under the settings by which this function's configuration hides columns or rows, " +
		"so older records may hold them; start capture with the same configuration, and the function goes on by itself")

var errTableInDoubt = errors.New("capture holds the table, as it may have something that is meant to be hidden; " +
	"follow binwake status, and the function goes on by itself")

// readCutoff learns from capture which of a table's records are from before something was hidden. That only
// changes with the configuration, so it is asked once for each table.
func (f *Function) readCutoff(ctx context.Context, table change.Name) (change.Cutoff, error) {
	hiding := f.session.settings.Hiding()
	if hiding == "" || f.session.board == nil {
		return change.Cutoff{}, nil
	}
	if known, ok := f.cutoffs[table]; ok && known.hiding == hiding {
		return known.cutoff, nil
	}
	posted := board.OpenCutoffs(f.session.cluster)
	defer posted.Close()
	note, err := posted.Get(ctx, board.Note{Cutoffs: &board.Cutoffs{}})
	if err != nil {
		return change.Cutoff{}, err
	}
	cutoffs := note.Cutoffs
	if sink := f.session.settings; cutoffs != nil && sink.Hides() {
		cutoffs = cutoffs.Views[sink.Name]
	}
	if cutoffs == nil || cutoffs.Hiding != hiding {
		return change.Cutoff{}, errCaptureIsBehind
	}
	found := cutoffs.Of(table)
	if found.HidingUnclear {
		return change.Cutoff{}, errTableInDoubt
	}
	if f.cutoffs == nil {
		f.cutoffs = map[change.Name]knownCutoff{}
	}
	f.cutoffs[table] = knownCutoff{hiding, found.Cutoff}
	return found.Cutoff, nil
}

// knownCutoff is a table's cutoff, and the digest of the settings under which it holds.
type knownCutoff struct {
	hiding string
	cutoff change.Cutoff
}
