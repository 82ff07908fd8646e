package web

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
)

func at(second int) time.Time { return time.Unix(1_800_000_000+int64(second), 0) }

// tableIn is in step, unless it has some problems. Its lag is unknown if one of those is an outage.
func tableIn(name string, kinds ...problem.Kind) control.TableStatus {
	sink := control.SinkStatus{Sink: "copy", State: control.InStep, LagRecords: new(int64(0))}
	for _, kind := range kinds {
		sink.State = control.Diverged
		sink.Problems = append(sink.Problems, problem.Problem{Kind: kind, Reason: "in " + name})
		if kind == problem.TargetUnreachable {
			sink.State = control.Failing
			sink.LagRecords = nil
		}
	}
	return control.TableStatus{Table: name, Sinks: []control.SinkStatus{sink}}
}

func statusOf(tables ...control.TableStatus) *control.Status { return &control.Status{Tables: tables} }

func manyTables(count int, kinds ...problem.Kind) (tables []control.TableStatus) {
	for i := range count {
		tables = append(tables, tableIn(fmt.Sprintf("shop.t%04d", i), kinds...))
	}
	return tables
}

func TestASlowLookDoesNotUndoALaterOne(t *testing.T) {
	p := new(picture).withStatus(statusOf(tableIn("a")), at(0))
	p = p.withTable("a", new(tableIn("a", problem.RowsDiffer)), at(5))
	if state := stateOf(p.withStatus(statusOf(tableIn("a")), at(4)).row("a").TableStatus); state != control.Diverged {
		t.Errorf("after a look that began earlier, it is %s", state)
	}
	if state := stateOf(p.withStatus(statusOf(tableIn("a")), at(6)).row("a").TableStatus); state != control.InStep {
		t.Errorf("after a look that began later, it is %s", state)
	}
}

func TestAProblemKeepsItsOnsetUntilItEnds(t *testing.T) {
	p := new(picture)
	for i, c := range []struct {
		kinds []problem.Kind
		want  string
	}{
		{[]problem.Kind{problem.RowsDiffer}, "[0]"},
		{[]problem.Kind{problem.TargetUnreachable, problem.RowsDiffer}, "[1 0]"},
		{[]problem.Kind{problem.TargetUnreachable}, "[1]"},
		{[]problem.Kind{problem.TargetUnreachable, problem.RowsDiffer}, "[1 3]"},
	} {
		p = p.withStatus(statusOf(tableIn("a", c.kinds...)), at(i))
		var onsets []float64
		for _, found := range troublesOf(p) {
			onsets = append(onsets, found.Since.Sub(at(0)).Seconds())
		}
		if fmt.Sprint(onsets) != c.want {
			t.Errorf("at look %d, the onsets are %v, want %s", i, onsets, c.want)
		}
	}
}

func TestAnOutageIsOneTroubleWithNoLag(t *testing.T) {
	status := statusOf(manyTables(2000, problem.TargetUnreachable)...)
	status.Unmatched = []control.Unmatched{{Setting: "source.tables", Pattern: "crm.*"}}
	cfg := &config.Config{Sinks: map[string]*config.Sink{"copy": {}}}
	sum := summarize(new(picture).withStatus(status, at(0)), cfg)
	outage := sum.Troubles[0]
	if len(sum.Troubles) != 2 || outage.Count != 2000 || len(outage.Tables) != maxExamples || !outage.Varied {
		t.Errorf("the first of %d troubles is %+v", len(sum.Troubles), outage)
	}
	if sum.Health != needsAttention || sum.Sinks[0].Lag != nil {
		t.Errorf("it is %s, with %+v", sum.Health, sum.Sinks[0])
	}
	status.Tables = manyTables(3)
	if health := summarize(new(picture).withStatus(status, at(0)), cfg).Health; health != hasWarnings {
		t.Errorf("with only the pattern, it is %s", health)
	}
}

func TestTheAuditCountsOnlyWhatItCanProve(t *testing.T) {
	tables := append(manyTables(3), tableIn("differs", problem.RowsDiffer))
	tables[0].Sinks[0].NotCompared = "the table has no key"
	tables[1].Sinks[0].ProvenEqual = at(-5)
	tables[3].Sinks[0].ProvenEqual = at(-9)
	audit := summarize(new(picture).withStatus(statusOf(tables...), at(0)), &config.Config{}).Audit
	if want := (auditSummary{NotCompared: 1, Copies: 3, Proven: 1, OldestProof: at(-5)}); audit != want {
		t.Errorf("it has %+v", audit)
	}
}

func TestTheListSelectsAndOrders(t *testing.T) {
	tables := manyTables(60)
	tables[40] = tableIn("shop.t0040", problem.RowsDiffer)
	tables[50] = tableIn("shop.t0050", problem.TargetUnreachable)
	tables[55].Sinks[0].State = control.CatchingUp
	tables[55].Sinks[0].LagRecords = new(int64(9))
	p := new(picture).withStatus(statusOf(tables...), at(0))
	for query, want := range map[string]string{
		"":                                "60: 50 40 00",
		"sort=name&page=2":                "60: 25 26 27",
		"sort=name&page=99":               "60: 50 51 52",
		"sort=lag&page=x":                 "60: 50 55 00",
		"search=SHOP.*+t005":              "10: 50 51 52",
		"state=in+trouble":                "2: 50 40",
		"state=catching+up":               "1: 55",
		"problem=rows_differ&sink=copy":   "1: 40",
		"sink=other":                      "0:",
		"keep=shop.t0001&keep=shop.t0040": "60: 01 40 moved",
	} {
		values, _ := url.ParseQuery(query)
		found := list(p, values)
		got := fmt.Sprint(found.Total, ":")
		for _, item := range found.Rows[:min(3, len(found.Rows))] {
			got += " " + strings.TrimPrefix(item.Table, "shop.t00")
		}
		if found.Moved {
			got += " moved"
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", query, got, want)
		}
	}
}

func TestASeriesKeepsItsCornersAndGaps(t *testing.T) {
	var s series
	for second := range 3600 {
		value := new(int64(0))
		switch second {
		case 100, 3000:
			value = new(int64(7))
		case 3100:
			value = nil
		}
		s = s.add(point{at(second), value}, time.Second)
	}
	var seconds []float64
	for _, p := range s {
		seconds = append(seconds, p.Time.Sub(at(0)).Seconds())
	}
	if got := fmt.Sprint(seconds); got != "[101 2999 3000 3001 3099 3100 3101 3599]" {
		t.Errorf("its points are at %s", got)
	}
}

func TestASeriesKeepsItsPeakAmongClosePoints(t *testing.T) {
	var s series
	for second, value := range []int64{1, 5, 20, 0, 9, 0, 9, 0} {
		s = s.add(point{at(second), new(value)}, time.Minute)
	}
	var values []int64
	for _, p := range s {
		values = append(values, *p.Value)
	}
	if got := fmt.Sprint(values); got != "[1 20 0]" {
		t.Errorf("its values are %s", got)
	}
}
