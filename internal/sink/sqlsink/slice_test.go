package sqlsink_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// silent is a database whose sessions but for the first get no answer to their BEGIN.
type silent struct {
	*database
	sessions int
}

type silentSession struct{ sqlsink.Session }

func (s *silent) Session(run *sqlsink.Run) sqlsink.Session {
	s.sessions++
	if s.sessions == 1 {
		return s.database.Session(run)
	}
	return silentSession{s.database.Session(run)}
}

func (silentSession) Begin(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestASliceOnADeadConnectionLeavesTimeForOneBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, false)
		f.topic.Insert(1, "ann")
		f.deliver()
		f.topic.Insert(2, "bob")
		f.topic.Insert(4, "dan")
		batch := f.topic.Poll()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		began := time.Now()
		applied, _ := sqlsink.New(f.cfg, &silent{database: f.db}).ApplySlices(ctx, batch, slices.Chunk(batch.Records, 1))
		if took := time.Since(began); applied != 1 || took != sqlsink.AnswerWait {
			t.Errorf("slices have applied %d records in %s, want 1 in %s", applied, took, sqlsink.AnswerWait)
		}
	})
}
