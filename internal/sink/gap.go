package sink

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Absence is why a sink was not given some offsets of a topic that another program writes.
type Absence int

// The causes of a gap, from the harmless to the incurable.
const (
	// NoGap held only ends of transactions, aborted records, or those that compaction has replaced.
	NoGap Absence = iota
	// Skipped records are still in the topic.
	Skipped
	// Expired records are gone.
	Expired
)

// Divergence is what a gap other than NoGap does to a target.
func (a Absence) Divergence() Divergence {
	if a == Expired {
		return Divergence{Kind: problem.RecordsLost, Reason: ExpiredReason, Expired: true}
	}
	return Divergence{
		Kind:   problem.RecordsLost,
		Reason: "the target lacks records that the sink has passed, as it was restored from a backup or its group was moved",
	}
}

// ExpiredReason is that of a loss which no replay cures.
const ExpiredReason = "records expired from the topic before this sink read them"

// GapStart is the offset from which a partition's missing records count, given its fence.
func (s *TargetState) GapStart(partition int32, fence int64) int64 {
	return max(fence, s.Accepted.LostBefore[partition])
}

// noteForeignGap is noteGap for a record without a stamp.
func (p *Progress) noteForeignGap(ctx context.Context, batch *Batch, fence int64, r *Record) (changed bool, _ error) {
	from := p.GapStart(r.Raw.Partition, fence)
	if from >= r.Raw.Offset {
		return false, nil
	}
	gap, err := batch.Gap(ctx, from, r.Raw)
	if err != nil || gap == NoGap {
		return false, err
	}
	p.Diverge(gap.Divergence())
	return true, nil
}

// ReplayCommand is the command that applies a table's topic again.
func ReplayCommand(table change.Name, sinkName string) string {
	return "binwake replay " + sinkName + " " + ShellWord(table.String())
}
