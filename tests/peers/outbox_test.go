package peers

import (
	"regexp"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

const outboxSettings = "format: debezium\ndebezium: {schemas: false}\ntables: {\"{db}.outbox\": {transforms: [{outbox: {}}]}}\n"

// withOutbox returns a pipeline whose sink also gets the outbox's rows. Its events have payloads such as "event-a".
func withOutbox(t *testing.T, more string) *rig.Pipeline {
	t.Helper()
	p := rig.New(t, rig.Options{Embedded: true, YAML: outboxSettings + more})
	p.From.Exec(`CREATE TABLE outbox (id INT PRIMARY KEY, aggregatetype VARCHAR(20) DEFAULT 'order', aggregateid INT DEFAULT 7, payload LONGTEXT) CHARSET latin1;
		CREATE TABLE other (id INT PRIMARY KEY)`)
	return p
}

// emit writes an event that is gone by the end of its transaction.
func emit(names ...string) (sql string) {
	for _, name := range names {
		sql += "BEGIN; INSERT INTO outbox (id, payload) VALUES (99, 'event-" + name + "'); DELETE FROM outbox WHERE id = 99; COMMIT;"
	}
	return sql
}

var eventName = regexp.MustCompile(`^"event-(\w+)"$`)

// awaitEvents waits until the outbox's topics have just these events, in this order.
func awaitEvents(t *testing.T, p *rig.Pipeline, want string) {
	t.Helper()
	p.Eventually(func() string {
		var names []string
		for _, r := range published(t, p) {
			if match := eventName.FindStringSubmatch(string(r.Value)); match != nil {
				names = append(names, match[1])
			}
		}
		if got := strings.Join(names, " "); got != want {
			return "the events are " + got + ", want " + want
		}
		return ""
	})
}

func TestAnOutboxIsNotReadAgainUnasked(t *testing.T) {
	t.Parallel()
	p := withOutbox(t, "")
	p.From.Exec("INSERT INTO outbox (id, payload) VALUES (5, 'event-waiting')")
	p.Start().AwaitEqual()
	p.From.Exec(`INSERT INTO outbox (id, payload) VALUES (3, 'event-a'), (1, 'event-b'); ALTER TABLE outbox ADD at DATETIME DEFAULT NOW();
		CREATE TABLE shadow LIKE outbox; INSERT INTO shadow SELECT * FROM outbox; RENAME TABLE outbox TO old, shadow TO outbox; DROP TABLE old`)
	p.AwaitEqual()
	p.From.Exec(emit("c"))
	awaitEvents(t, p, "waiting a b c")
	p.Run("resync", "{db}.outbox", "--wait")
	awaitEvents(t, p, "waiting a b c b a waiting")
}

func TestEventsOutlastWhatCaptureCannotFollow(t *testing.T) {
	t.Parallel()
	p := withOutbox(t, "")
	p.Start().AwaitEqual()
	p.Stop()
	p.From.Session().Exec(emit("a") + "ALTER TABLE outbox CONVERT TO CHARACTER SET utf8mb4, MODIFY payload LONGTEXT NOT NULL;" + emit("b") +
		"ALTER TABLE outbox ADD later INT, ADD KEY (aggregateid); TRUNCATE outbox; SET binlog_row_image = MINIMAL;" + emit("c"))
	p.Start().From.Exec(emit("d"))
	awaitEvents(t, p, "a b c d")
	p.AwaitEqual()
}

func TestAnEventIsNotPublishedUnderColumnsThatItDidNotHave(t *testing.T) {
	t.Parallel()
	p := withOutbox(t, "")
	p.From.Exec("ALTER TABLE outbox ADD note LONGTEXT")
	p.Start().AwaitEqual()
	p.Stop()
	p.From.Exec(`ALTER TABLE outbox CONVERT TO CHARACTER SET utf8mb4, MODIFY payload LONGTEXT; INSERT INTO outbox VALUES (1, 'order', 1, 'event-a', 'event-note');
		ALTER TABLE outbox MODIFY payload LONGTEXT AFTER note;` + emit("b"))
	p.Start().AwaitKind(problem.EventsMissed, "cannot tell which columns")
	awaitEvents(t, p, "b")
}

func TestAnOutboxWaitsForAnEventAndOtherTablesGoOn(t *testing.T) {
	t.Parallel()
	p := withOutbox(t, "large_records: {limit: 10k}")
	p.Start().AwaitEqual()
	large := strings.Repeat("x", 20_000)
	p.From.Exec("INSERT INTO outbox (id, payload) VALUES (1, 'event-a'), (2, 'event-" + large + "'), (3, 'event-b'); DELETE FROM outbox;" +
		"ALTER TABLE outbox ADD more INT FIRST;" + emit("c") + "INSERT INTO other VALUES (1)")
	p.To.Await("SELECT * FROM other", "1")
	p.AwaitKind(problem.PublishRefused, "the outbox waits")
	awaitEvents(t, p, "a")

	p.YAML = outboxSettings
	p.Restart().From.Exec(emit("d"))
	awaitEvents(t, p, "a "+large+" b c d")
}

func TestEventsWaitWhileTheirOutboxIsHeld(t *testing.T) {
	t.Parallel()
	p := withOutbox(t, "")
	p.Start().AwaitEqual()
	p.From.Exec("ALTER TABLE outbox CHANGE aggregateid subject INT;" + emit("a", "b"))
	p.AwaitKind(problem.TableHeld, "needs the column aggregateid")
	p.YAML = strings.Replace(outboxSettings, "outbox: {}", "outbox: {key: subject}", 1)
	p.Restart().From.Exec(emit("c"))
	awaitEvents(t, p, "a b c")
	p.AwaitEqual()
}

func TestAcceptPassesOverAnEventThatKafkaRefuses(t *testing.T) {
	t.Parallel()
	p := withOutbox(t, "")
	p.Start().AwaitEqual()
	p.From.Exec("INSERT INTO outbox VALUES (1, 'a_b', 1, 'event-a'), (2, 'a.b', 1, 'event-refused'), (3, 'a_b', 1, 'event-b')")
	p.Follow(p.AwaitKind(problem.PublishRefused, "outbox.event.a.b").Alternative)
	awaitEvents(t, p, "a b")
	p.AwaitEqual()
}
