package web

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/binwake/binwake/internal/control"
)

// withJobs gives a test a queue whose jobs run until their table is sent to finish.
func withJobs(t *testing.T, test func(q *jobs, finish chan<- string, expect func(states string))) {
	synctest.Test(t, func(t *testing.T) {
		crew := newCrew(t.Context())
		defer crew.stop()
		finish := make(chan string)
		ends := map[string]chan struct{}{}
		for _, table := range "abcdef" {
			ends[string(table)] = make(chan struct{})
		}
		defer close(finish)
		go func() {
			for table := range finish {
				ends[table] <- struct{}{}
			}
		}()
		q := newJobs(crew, func(ctx context.Context, o order, _ func(progress)) result {
			select {
			case <-ends[o.Table]:
				return result{state: jobDone}
			case <-ctx.Done():
				return result{state: jobCancelled}
			}
		})
		test(q, finish, func(want string) {
			t.Helper()
			synctest.Wait()
			var states []jobState
			for _, j := range q.list() {
				states = append([]jobState{j.State}, states...)
			}
			if got := fmt.Sprint(states); got != want {
				t.Errorf("the jobs are %s, want %s", got, want)
			}
		})
	})
}

func TestAJobIsNeitherDoubledNorEndedByAnother(t *testing.T) {
	withJobs(t, func(q *jobs, finish chan<- string, expect func(string)) {
		for _, o := range []order{
			{Action: repair, Table: "a"}, {Action: repair, Table: "a"}, {Action: verify, Table: "b"}, {Action: verify, Table: "a"},
		} {
			_, _ = q.add(o)
		}
		expect("[running running waiting]")
		finish <- "a"
		expect("[done running running]")
		q.stop(q.list()[1].ID)
		expect("[done cancelled running]")
	})
}

func TestOnlyComparisonsWaitForRoom(t *testing.T) {
	withJobs(t, func(q *jobs, finish chan<- string, expect func(string)) {
		for _, table := range "abcdef" {
			_, _ = q.add(order{Action: verify, Table: string(table)})
		}
		_, _ = q.add(order{Action: pause, Table: "a"})
		expect("[running running running running waiting waiting running]")
		q.stop(q.list()[2].ID)
		finish <- "b"
		expect("[running done running running cancelled running running]")
	})
}

func TestEndedJobsAreBounded(t *testing.T) {
	withJobs(t, func(q *jobs, finish chan<- string, _ func(string)) {
		_, _ = q.add(order{Action: verify, Table: "a"})
		for range 2 * maxEndedJobs {
			_, _ = q.add(order{Action: verify, Table: "b"})
			finish <- "b"
			synctest.Wait()
		}
		if all := q.list(); len(all) != maxEndedJobs+1 || all[maxEndedJobs].State != jobRunning {
			t.Errorf("%d jobs are kept, and the oldest is %s", len(all), all[len(all)-1].State)
		}
	})
}

func TestOnlyAProofIsASuccess(t *testing.T) {
	equal, exempt := control.VerifyResult{}, control.VerifyResult{Skipped: "it keeps no rows", Exempt: true}
	for i, c := range []struct {
		repair  bool
		results []control.VerifyResult
		want    jobState
	}{
		{false, []control.VerifyResult{equal, exempt}, jobDone},
		{false, []control.VerifyResult{exempt}, jobUnproven},
		{false, []control.VerifyResult{equal, {Skipped: "no key"}}, jobUnproven},
		{false, []control.VerifyResult{{Unsettled: 1}}, jobUnproven},
		{false, []control.VerifyResult{{Unrecorded: "denied"}}, jobUnproven},
		{false, []control.VerifyResult{equal, {Extra: 1}}, jobDiffers},
		{true, []control.VerifyResult{{Changed: 2, Repaired: 2}}, jobDone},
		{true, []control.VerifyResult{{Changed: 2, Repaired: 1}}, jobFailed},
	} {
		v := control.Verification{Verify: control.Verify{Repair: c.repair}, Results: c.results}
		if got := verdictOf(v).state; got != c.want {
			t.Errorf("case %d is %s, want %s", i, got, c.want)
		}
	}
}

func TestCancelIsOfferedOnlyWhileItCanWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crew := newCrew(t.Context())
		defer crew.stop()
		steps := make(chan progress)
		defer close(steps)
		q := newJobs(crew, func(_ context.Context, _ order, report func(progress)) result {
			for step := range steps {
				report(step)
			}
			return result{}
		})
		_, _ = q.add(order{Action: resync, Table: "a"})
		for _, goal := range []*control.Goal{nil, {}} {
			steps <- resyncProgress(control.ResyncProgress{Goal: goal})
			synctest.Wait()
			if got := q.list()[0].Cancellable; got != (goal == nil) {
				t.Errorf("with the goal %v, cancellable is %t", goal, got)
			}
		}
		slow, _ := q.add(order{Action: verify, Table: "a"})
		q.stop(slow.ID)
		if got := q.list()[0]; got.Cancellable || got.Progress.Text != "cancelling" {
			t.Errorf("a job that is slow to end is %+v", got)
		}
	})
}
