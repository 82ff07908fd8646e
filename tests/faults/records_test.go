package faults

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/local/broker"
	"github.com/binwake/binwake/internal/sink/deadletter"
	"github.com/binwake/binwake/tests/rig"
)

func letters(t *testing.T, p *rig.Pipeline) (list []control.DeadLetter) {
	t.Helper()
	rig.Must(t, json.Unmarshal([]byte(p.Run("dlq", "list", "--json")), &list))
	return list
}

func refuseThirteen(p *rig.Pipeline) {
	p.To.Exec(`CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW
		IF NEW.v = 131313 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no 131313'; END IF`)
	p.Run("accept", "{db}.t")
}

func TestBadRecordsGoToTheDeadLetterTopicAlone(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	refuseThirteen(p)
	topic := p.Name + "." + p.Name + ".t"
	rig.Must(t, p.EmbeddedClient().ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("junk"), Value: []byte(`{"binwake":1,"op":`)}).FirstErr())
	p.From.Exec("INSERT INTO t VALUES (4, 4), (5, 131313), (6, 6), (7, 131313)")
	p.AwaitProblem("3 records are in the dead-letter topic")
	p.To.Await("SELECT id FROM t ORDER BY id", "1; 2; 3; 4; 6")
	if list := letters(t, p); list[0].Key != "junk" || list[1].Key != `{"id":5}` || !strings.Contains(list[1].Reason, "no 131313") {
		t.Errorf("dead letters: %+v", list)
	}
	if strings.Contains(p.Log(), "131313") {
		t.Error("a row's value is in the log")
	}

	first := p.EmbeddedClient(kgo.ConsumeTopics("_binwake."+p.Name+".dead-letters")).PollRecords(t.Context(), 1).Records()[0]
	headers := map[string]string{}
	for _, header := range first.Headers {
		headers[strings.TrimPrefix(header.Key, "__connect.errors.")] = string(header.Value)
	}
	if string(first.Value) != `{"binwake":1,"op":` || headers["topic"] != topic || headers["partition"] != "0" || headers["offset"] != "6" ||
		headers["connector.name"] != "copy" || headers["stage"] != "VALUE_CONVERTER" || headers["exception.message"] == "" {
		t.Errorf("the letter is %q with %q", first.Value, headers)
	}

	// A retry fails while the cause lasts.
	if retry := p.Try("dlq", "retry", "--id", "1", "--wait"); retry.Code != 1 || !strings.Contains(retry.Stdout, "could not be applied") {
		t.Errorf("got %+v", retry)
	}
	rig.Contains(t, p.Run("dlq", "discard", "--id", "0"), "Discarded 1")

	// It brings what the source has now, and not the old record.
	p.To.Exec("DROP TRIGGER picky")
	p.From.Exec("DELETE FROM t WHERE id = 7")
	rig.Contains(t, p.Run("dlq", "retry", "--wait"), "Retried 2")
	p.To.Expect("SELECT * FROM t WHERE id > 4 ORDER BY id", "5 131313; 6 6")
	p.AwaitEqual()
}

func TestADiscardedChangeIsADifferenceUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{YAML: "audit: off"})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	refuseThirteen(p)
	p.From.Exec("INSERT INTO t VALUES (4, 131313)")
	p.AwaitProblem("1 records are in the dead-letter topic")
	p.Run("dlq", "discard")
	p.AwaitProblem("1 dead letters were discarded", "binwake accept {db}.t")
	rig.Contains(t, p.Run("accept", "{db}.t"), "any difference in 1 rows")
	rig.Contains(t, p.Run("verify"), "equal but for 1 accepted differences")
	p.AwaitHealthy()
}

func TestManyDeadLettersAreCountedListedAndRetried(t *testing.T) {
	t.Parallel()
	const count = 12_000 // more than a page, and than are read again one by one
	p := rig.New(t, rig.Options{Embedded: true, YAML: "audit: off"})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	letter := func(offset int) deadletter.Letter {
		record := event.Record{Topic: p.Name + "." + p.Name + ".t", Offset: int64(offset), Key: fmt.Appendf(nil, `{"id":%d}`, offset)}
		return deadletter.Letter{Record: record, Sink: "copy", Table: change.Name{Database: p.Name, Table: "t"}, Reason: "refused"}
	}
	var all []deadletter.Letter
	for offset := range count {
		all = append(all, letter(offset))
	}
	cfg, err := config.Load(p.ConfigFile(), connectors.All())
	rig.Must(t, err)
	b, err := broker.Reach(t.Context(), cfg, slog.Default())
	rig.Must(t, err)
	defer b.Close()
	topic := deadletter.NewTopic(b.Cluster)
	defer topic.Close()
	rig.Must(t, topic.Keep(t.Context(), all))
	p.AwaitProblem("12000 records are in the dead-letter topic")
	rig.Must(t, topic.Keep(t.Context(), []deadletter.Letter{letter(7), letter(count)}))
	p.AwaitProblem("12001 records are in the dead-letter topic")
	if listed := letters(t, p); len(listed) != count+1 {
		t.Errorf("%d letters are listed", len(listed))
	}
	rig.Contains(t, p.Run("dlq", "retry", "--wait"), "Retried 12001")
	p.AwaitEqual()
}

func TestOnErrorStopHaltsThatTable(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, SinkYAML: "on_error: stop"})
	p.From.Exec(simple + "; CREATE TABLE other LIKE t")
	p.Start().AwaitEqual()
	refuseThirteen(p)
	p.From.Exec("INSERT INTO t VALUES (4, 131313), (5, 5); INSERT INTO other VALUES (1, 1)")
	p.AwaitProblem("failing", "stopped at partition 0, offset 6", "no 131313", "on_error")
	p.To.Await("SELECT COUNT(*) FROM other", "1")
	p.To.Expect("SELECT COUNT(*) FROM t", "3")
	if list := letters(t, p); len(list) > 0 || strings.Contains(p.Log(), "131313") {
		t.Errorf("dead letters %+v, or a row's value in the log", list)
	}
	p.To.Exec("DROP TRIGGER picky")
	p.AwaitEqual()
}

func TestARowPastTheLimitIsRefusedByItsKey(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, YAML: "large_records: {limit: 2m}"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
	p.Start()
	p.From.Exec("INSERT INTO t VALUES (1, REPEAT('a', 1000000)), (2, REPEAT('b', 3000000)), (3, 'c')")
	p.AwaitProblem("1 records are in the dead-letter topic")
	p.To.Await("SELECT id, LENGTH(b) FROM t ORDER BY id", "1 1000000; 3 1")
	rig.Contains(t, p.Run("dlq", "list"), `{"id":2}`, "large_records.limit is 2MiB")

	p.Stop()
	p.YAML = ""
	p.Configure()
	p.Start().Run("dlq", "retry", "{db}.t")
	p.AwaitEqual()
}

// withoutSink runs capture alone while the source changes.
func withoutSink(p *rig.Pipeline, work func()) {
	p.Stop()
	p.SinkYAML = "tables: [no.table]"
	p.Configure()
	p.Start()
	work()
	p.Stop()
	p.SinkYAML = ""
	p.Configure()
	p.Start()
}

func expectDivergedUntilResync(t *testing.T, p *rig.Pipeline, reason string) {
	t.Helper()
	p.AwaitProblem("diverged", reason, "binwake resync {db}.t --prune")
	p.Run("resync", "{db}.t", "--prune", "--wait")
	p.AwaitEqual()
}

func TestRecordsExpireBeforeTheSinkReadsThem(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, KafkaYAML: "retention: 1s"})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	withoutSink(p, func() {
		// The marker of the ALTER expires too, and the last row does not fit the target.
		p.From.Exec("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD w INT DEFAULT 7; INSERT INTO t VALUES (4, 4, 4), (5, 5, 5)")
		admin, topic := kadm.NewClient(p.EmbeddedClient()), p.Name+"."+p.Name+".t"
		p.Eventually(func() string {
			if starts, _ := admin.ListStartOffsets(t.Context(), topic); starts[topic][0].Offset < 10 {
				return "the old records are still there"
			}
			return ""
		})
		p.KafkaYAML = "" // or the fill's records may expire too
	})
	p.AwaitFilled("copy")
	p.AwaitEqual()
	if result := p.Try("replay", "copy"); result.Code != 1 || !strings.Contains(result.Stdout, "no longer holds everything") {
		t.Errorf("replay: %+v", result)
	}
}

func TestTheTargetIsRestoredFromABackup(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	const ours = " FROM _binwake.partitions WHERE id = (SELECT id FROM _binwake.routes WHERE target = CONCAT(DATABASE(), '.t'))"
	backup := p.Name + "_backup"
	for _, laterChange := range []string{"DO 0", "INSERT INTO t VALUES (9, 9)"} {
		p.To.Exec("DROP DATABASE IF EXISTS " + backup + "; CREATE DATABASE " + backup + "; CREATE TABLE " + backup + ".t SELECT * FROM t; CREATE TABLE " + backup + ".fence SELECT *" + ours)
		p.From.Exec("DELETE FROM t ORDER BY id LIMIT 1")
		p.AwaitEqual()
		p.Stop()
		p.To.Exec("DELETE FROM t; INSERT INTO t SELECT * FROM " + backup + ".t; REPLACE INTO _binwake.partitions SELECT * FROM " + backup + ".fence")
		p.From.Exec(laterChange)
		p.Start()
		expectDivergedUntilResync(t, p, "restored from a backup")
	}
}

func TestCapturesStateIsLost(t *testing.T) {
	for _, lost := range []string{"state.json", "kafka", ""} {
		t.Run("without "+lost, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Embedded: true, Partitions: 2})
			p.From.Exec(simple)
			p.Start().AwaitEqual()
			p.Stop()
			p.From.Exec("DELETE FROM t WHERE id = 1; UPDATE t SET v = 0")
			rig.Must(t, os.RemoveAll(filepath.Join(p.Dir, ".binwake", lost)))
			p.Start()
			if lost != "kafka" { // capture cannot know what it missed, so its new snapshot deletes nothing
				expectDivergedUntilResync(t, p, "rows that the source does not")
			}
			p.AwaitEqual()
		})
	}
}

func TestReplayRebuildsAnEmptiedTargetAndForgetKeepsItsRows(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, Partitions: 3})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	p.From.Exec("ALTER TABLE t CHANGE v w INT, ADD v INT DEFAULT 8; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4, 4, 4)")
	p.AwaitEqual()
	for _, emptying := range []string{"DELETE FROM t", "DROP TABLE t"} {
		p.To.Exec(emptying)
		p.Run("replay", "copy", "{db}.t")
		p.AwaitEqual()
	}

	from := p.From.Text("SELECT DATE_FORMAT(UTC_TIMESTAMP(3), '%Y-%m-%dT%T.%fZ')")
	p.From.Exec("INSERT INTO t VALUES (5, 5, 5)")
	p.AwaitEqual()
	p.Stop()
	p.To.Exec("DELETE FROM t WHERE id >= 4")
	p.Run("replay", "copy", "--from", from)
	p.Start().To.Await("SELECT id FROM t ORDER BY id", "2; 3; 5")
	if status := p.AwaitHealthy(); status.Tables[0].Resyncs > 0 {
		t.Errorf("the source was read again: %+v", status.Tables[0])
	}

	p.Stop()
	rig.Contains(t, p.Run("forget", "copy"), "Removed 1 consumer groups", "bookkeeping")
	p.To.Expect("SELECT COUNT(*) FROM _binwake.routes WHERE target = CONCAT(DATABASE(), '.t')", "0")
	p.To.Expect("SELECT COUNT(*) FROM t", "3")
}

func TestARowThatCanBeInsertedCanBeChangedAndDeleted(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"native", "debezium", "maxwell", "canal"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Embedded: true, Partitions: 2, YAML: "large_records: {limit: 2m}\nformat: " + format + "\n" + rig.NoAudit})
			p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, n INT, v LONGTEXT); INSERT INTO t VALUES (1, 0, REPEAT('a', 2090000))")
			p.Start()
			for _, statement := range []string{
				"INSERT INTO t SELECT 2, n, v FROM t",
				"UPDATE t SET n = 1, v = REPLACE(v, 'a', 'b') WHERE id = 1; UPDATE t SET n = 2 WHERE id = 2",
				"UPDATE t SET id = 3, v = REPLACE(v, 'b', 'c') WHERE id = 1; DELETE FROM t WHERE id = 2",
			} {
				p.From.Exec(statement)
				const query = "SELECT id, n, CRC32(v) FROM t ORDER BY id"
				p.To.Await(query, p.From.Text(query))
			}
			p.AwaitHealthy()
		})
	}
}
