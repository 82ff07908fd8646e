package privacy

import (
	"strings"
	"testing"
	"unicode"

	"github.com/binwake/binwake/internal/capture/scramble"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// recordsButRequests leaves out the control topic, whose requests have the source's keys.
func recordsButRequests(t *testing.T, p *rig.Pipeline) string {
	t.Helper()
	var all strings.Builder
	for line := range strings.Lines(records(t, p)) {
		if topic, _, _ := strings.Cut(line, " "); !strings.HasSuffix(topic, "control") {
			all.WriteString(line)
		}
	}
	return all.String()
}

func scrambling(key string) string {
	return `audit: {interval: 1s, share: 20%}
tables: {"{db}.*": {transforms: [{mask: {scramble_key: ` + key + `, columns: [id, user_id, login, email, born, seen, pay, token]}}]}}`
}

func TestScrambledKeysServeAsTheClearOnesDo(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, Partitions: 2, YAML: scrambling("the-first-key-of-16")})
	p.From.Exec(`CREATE TABLE users (id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(40) UNIQUE, note TEXT,
			born DATE, seen TIMESTAMP(3) NULL, pay DECIMAL(5,2), token BINARY(16));
		CREATE TABLE orders (id SMALLINT PRIMARY KEY, user_id INT, note TEXT,
			FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE logins (login VARCHAR(255) CHARACTER SET latin1 PRIMARY KEY, user_id BIGINT, note TEXT);
		INSERT INTO users SELECT n, CONCAT('s3cret', n, '@Müller.de'), CONCAT('publ1c', n), '1980-02-29', NOW(3), 999.99 - n,
			UNHEX(MD5(n)) FROM ` + rig.Numbers(200) + `;
		INSERT INTO users (id, note) VALUES (2147483647, 'none');
		INSERT INTO orders SELECT id, id, note FROM users WHERE id <= 200;
		INSERT INTO logins SELECT email, id, note FROM users WHERE id <= 200`)
	const joined = `SELECT COUNT(*), SUM(CRC32(CONCAT(u.note, o.note, l.note))), (SELECT COUNT(*) FROM orders),
		(SELECT COUNT(*) FROM logins), (SELECT COUNT(*) FROM users WHERE email IS NULL)
		FROM users u JOIN orders o ON o.user_id = u.id JOIN logins l ON l.user_id = u.id AND l.login = u.email`
	settle := func() {
		t.Helper()
		p.AwaitRows(joined, p.From.Text(joined))
		p.Run("verify")
	}
	p.Start()
	settle()
	p.To.Expect("SELECT COUNT(*) FROM users WHERE note = CONCAT('publ1c', id) OR born = '1980-02-29'", "0")

	const seventh = "SELECT id FROM users WHERE note = 'publ1c7'"
	masked := p.To.Text(seventh)
	p.From.Exec(`DELETE FROM users WHERE id = 3; UPDATE users SET id = 900 WHERE id = 4; DELETE FROM logins WHERE user_id = 5;
		UPDATE logins SET login = CONCAT(login, 'x') WHERE user_id = 6; ALTER TABLE orders MODIFY id BIGINT;
		ALTER TABLE users MODIFY email VARCHAR(80); INSERT INTO orders VALUES (5000000000, 7, 'publ1c')`)
	settle()
	p.To.Expect(seventh, masked)

	p.To.Exec("UPDATE users SET note = 'edited' WHERE id = " + masked)
	p.Run("resync", "{db}.users", "--key", "7", "--wait")
	p.To.Expect(seventh, masked)
	p.To.Exec(`DELETE FROM logins WHERE note = 'publ1c8'; UPDATE logins SET note = '' WHERE note = 'publ1c9';
		INSERT INTO logins VALUES ('stray', 1, '')`)
	p.AwaitKind(problem.RowsDiffer)
	shown := p.Try("status").Stdout + p.Run("verify", "{db}.logins", "--repair")
	rig.Contains(t, shown, "repaired 3 of 3", "login=stray")

	// A row that the target refuses comes again by its dead letter's key.
	p.To.Exec("ALTER TABLE logins ADD CONSTRAINT late CHECK (note <> 'late')")
	p.From.Exec("UPDATE logins SET note = 'late' WHERE user_id = 10")
	p.AwaitProblem("dead-letter topic")
	p.To.Exec("ALTER TABLE logins DROP CONSTRAINT late")
	p.Run("dlq", "retry")
	p.To.Await("SELECT COUNT(*) FROM logins WHERE note = 'late'", "1")
	p.Run("verify")
	settle()

	p.YAML = scrambling("the-second-key-of-16")
	p.Restart().Eventually(func() string {
		if p.To.Text("SELECT id FROM users WHERE note = 'none'") == "" || p.Try("verify").Code != 0 {
			return "the rows are not under the new key"
		}
		return ""
	})
	settle()

	lacks(t, "a command's output", shown, secret)
	lacks(t, "a topic", recordsButRequests(t, p), secret)
	lacks(t, "the log", p.Log(), secret)
	lacks(t, "the target", p.To.Text("SELECT * FROM logins")+p.To.Text("SELECT email FROM users"), secret)
}

func TestAKeyThatIsScrambledLaterReachesNoNewSink(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, Sinks: sink(t, "old", "follow")})
	p.From.Exec("CREATE TABLE t (login VARCHAR(20) PRIMARY KEY, note TEXT); INSERT INTO t VALUES ('s3cret1', 'publ1c'), ('s3cret2', 'gone')")
	old := rig.Use(t, rig.Target(t), p.Name+"_old")
	p.Start()
	old.Await("SELECT COUNT(*) FROM t", "2")
	p.From.Exec("DELETE FROM t WHERE note = 'gone'")
	old.Await("SELECT COUNT(*) FROM t", "1")

	// Such a sink writes even the key of a row that is deleted.
	p.Sinks += sink(t, "new", "follow, deletes: soft")
	p.YAML = scrambling("the-first-key-of-16")
	p.YAML = strings.Replace(p.YAML, "id, user_id, login, email, born, seen, pay, token", "login", 1)
	p.Restart()
	for _, name := range []string{"old", "new"} {
		rig.Use(t, rig.Target(t), p.Name+"_"+name).Await("SELECT note, login LIKE 's3cret%' FROM t", "publ1c 0")
	}
	p.AwaitHealthy()
}

func TestScrambledTextFitsEveryCharacterSet(t *testing.T) {
	t.Parallel()
	db := rig.Use(t, rig.Target(t), "mysql")
	var all []rune
	for r := rune(0x80); r <= 0xFFFF; r++ {
		// Of the tens of thousands of Han and Hangul, a sample has to do.
		if unicode.IsLetter(r) && (r < 0x3400 || r > 0xF000 || r%13 == 0) {
			all = append(all, r)
		}
	}
	for charset := range strings.SplitSeq(db.Text("SELECT character_set_name FROM information_schema.character_sets"), "; ") {
		column := change.MySQLColumn("longtext", change.Column{Native: change.Native{Charset: charset}})
		mask, err := scramble.New("the-first-key-of-16", column)
		rig.Must(t, err)
		stored := db.Text("SELECT CONVERT(CONVERT(? USING "+charset+") USING utf8mb4)", string(all))
		var lacking []rune
		for i, r := range []rune(stored) {
			if r != all[i] {
				// No letter of the character set may become this one.
				from, ok := mask.Undo(change.TextValue(string(all[i])))
				if ok && from.Data != string(all[i]) {
					lacking = append(lacking, all[i])
				}
			}
		}
		if len(lacking) > 0 {
			t.Errorf("%s lacks %d letters that its mask may give: %.40q", charset, len(lacking), string(lacking))
		}
	}
}
