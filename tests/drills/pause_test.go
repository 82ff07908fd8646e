package drills

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// awaitStates waits for each table's state and lag, in a pipeline with one sink.
func awaitStates(p *rig.Pipeline, want string) {
	p.Eventually(func() string {
		var got []string
		for _, table := range p.Status().Tables {
			sink := table.Sinks[0]
			got = append(got, fmt.Sprint(sink.State, " ", sink.LagRecords != nil && *sink.LagRecords > 0))
		}
		if strings.Join(got, "; ") != want {
			return fmt.Sprintf("the states and lags are %q, want %q", got, want)
		}
		return ""
	})
}

func TestAPauseLastsUntilItIsResumed(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{YAML: rig.NoAudit + "\nstall_limit: 1s"})
	p.From.Exec("CREATE TABLE u LIKE t")
	p.Start().AwaitEqual()

	t.Log("one table is paused, also over a kill")
	p.Run("pause", "copy", "{db}.t")
	p.From.Exec("DELETE FROM t WHERE id = 1; INSERT INTO u VALUES (1, 'a')")
	p.To.Await("SELECT * FROM u", "1 a")
	p.Restart().From.Exec("INSERT INTO u VALUES (2, 'b')")
	p.To.Await("SELECT COUNT(*) FROM u", "2")
	awaitStates(p, "paused true; in step false")
	rig.Contains(t, p.Run("status"), "binwake resume copy")
	p.To.Expect(allRows, "1 a; 2 b; 3 c")

	t.Log("a paused sink takes no new table, and one of its tables can go on")
	p.Run("pause", "copy")
	p.From.Exec("CREATE TABLE v LIKE t; DELETE FROM u")
	p.Run("resume", "copy", "{db}.t")
	p.To.Await(allRows, "2 b; 3 c")
	p.To.Expect("SELECT COUNT(*) FROM u", "2")
	p.To.Expect("SHOW TABLES", "t; u")

	t.Log("it is resumed while nothing runs")
	p.Stop()
	p.Run("resume", "copy")
	p.Start().AwaitEqual()
	rig.Contains(t, p.Try("pause", "kopy").Stderr, `no sink "kopy"`)
	rig.Contains(t, p.Try("pause", "copy", "{db}.none").Stderr, "not a captured table")

	t.Log("a sink that is forgotten stays paused, until it has left the file too")
	p.Run("pause", "copy")
	p.Run("forget", "copy")
	rig.Contains(t, p.Run("status"), "binwake resume copy")
	p.Stop()
	p.Sinks = mysqlSink(t, "other", "")
	p.Configure()
	p.Run("forget", "copy")
	rig.Contains(t, p.Try("forget", "copy").Stderr, `no sink "copy"`)
}

func TestAPausedSinkIsWarnedOfTheRetentionWhileItsTargetIsAway(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{})
	p.Run("pause", "copy")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	reachable := p.Options
	p.Sinks = strings.Replace(mysqlSink(t, "copy", ""), "root@", "nobody@", 1)
	p.KafkaYAML = "retention: 2s"
	p.Configure()
	warning := p.AwaitKind(problem.TopicRetention)
	if sink := p.Status().Tables[0].Sinks[0]; sink.State != control.Paused || len(sink.Problems) > 0 {
		t.Errorf("the sink is %+v", sink)
	}
	p.Options = reachable
	p.Configure()
	p.Follow(warning.Cure)
	p.AwaitEqual()

	t.Log("the warning outlasts the records, and a fill deletes nothing where truncates are skipped")
	p.SinkYAML = "skip_operations: [truncate]"
	p.Configure()
	p.Run("reload")
	p.From.Exec("TRUNCATE t; INSERT INTO t VALUES (4, 'd')")
	p.To.Await(allRows, "2 b; 3 c; 4 d")
	p.Run("pause", "copy")
	p.From.Exec("INSERT INTO t VALUES (5, 'e')")
	p.KafkaYAML = "retention: 1s"
	p.Configure()
	p.Run("reload")
	warning = p.AwaitKind(problem.TopicRetention, "have expired")
	p.KafkaYAML = reachable.KafkaYAML
	p.Configure()
	p.Run("reload")
	p.Follow(warning.Cure)
	p.AwaitKind(problem.ExtraRows)
	p.To.Expect(allRows, "2 b; 3 c; 4 d; 5 e")
}

func TestASwapSparesTheRowsOfSkippedTruncates(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, SinkYAML: "skip_operations: [truncate]"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'kept')")
	p.Start().AwaitEqual()
	p.From.Exec("TRUNCATE t; CREATE TABLE next LIKE t; INSERT INTO next VALUES (2, 'new'); RENAME TABLE t TO old, next TO t")
	extra := p.AwaitKind(problem.ExtraRows)
	p.To.Expect(allRows, "1 kept; 2 new")
	p.Follow(extra.Cure)
	p.To.Await(allRows, "2 new")
}

func TestConnectsRoutesPauseResumeAndRestart(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{})
	ask := func(route string, code int, texts ...string) {
		t.Helper()
		method, path, _ := strings.Cut(route, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, p.PageURL()+"/connectors/"+path, nil)
		rig.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(p.DataFile("secret")))
		answer, err := http.DefaultClient.Do(request)
		rig.Must(t, err)
		defer answer.Body.Close()
		body, _ := io.ReadAll(answer.Body)
		if answer.StatusCode != code {
			t.Fatalf("%s gives %d, want %d: %s", route, answer.StatusCode, code, body)
		}
		rig.Contains(t, string(body), texts...)
	}
	ask("PUT copy/pause", http.StatusAccepted)
	ask("GET copy/status", http.StatusOK, `"connector":{"state":"PAUSED"`, `"id":0,"state":"PAUSED"`)
	p.From.Exec("DELETE FROM t WHERE id = 1")
	ask("POST copy/restart", http.StatusNoContent)
	ask("POST "+p.Name+"/tasks/0/restart", http.StatusNoContent)
	p.Eventually(func() string {
		if strings.Count(p.Log(), "capture is following") < 2 {
			return "capture has not started again"
		}
		return ""
	})
	awaitStates(p, "paused true")
	p.To.Expect(allRows, "1 a; 2 b; 3 c")
	ask("PUT copy/resume", http.StatusAccepted)
	ask("POST copy/restart?includeTasks=true", http.StatusAccepted, `"state":"RUNNING"`)
	p.AwaitEqual()
	ask("PUT other/pause", http.StatusNotFound, "Unknown connector")
	ask("PUT "+p.Name+"/pause", http.StatusBadRequest, "pause each sink")
}
