package privacy

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestNoDeleteShowsTheKeyOfAFilteredRow(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, YAML: rig.NoAudit + `
tables: {"{db}.users": {transforms: [{filter: 'region == "eu"'}]}}`})
	p.From.Exec(`CREATE TABLE teams (id INT PRIMARY KEY); INSERT INTO teams VALUES (1), (2), (3);
		CREATE TABLE users (name VARCHAR(20) PRIMARY KEY, region CHAR(2) DEFAULT 'us', n INT, team INT,
			FOREIGN KEY (team) REFERENCES teams (id) ON UPDATE CASCADE ON DELETE SET NULL);
		INSERT INTO users SELECT CONCAT('publ1c', n), 'eu', 0, 1 + n % 2 FROM ` + rig.Numbers(5) + `;
		INSERT INTO users SELECT CONCAT('s3cret', n), 'us', 0, 1 + n % 2 FROM ` + rig.Numbers(5))
	p.Start()
	const rows = "SELECT name, n, team FROM users ORDER BY name"
	minimal := p.From.Session()
	minimal.Exec("SET binlog_row_image = MINIMAL")
	for _, statements := range []string{
		"UPDATE users SET n = 1; INSERT INTO users (name) VALUES ('s3cret6')",
		"UPDATE teams SET id = 4 WHERE id = 1; DELETE FROM teams WHERE id = 2",
		"DELETE FROM users WHERE name LIKE '%1'",
		"UPDATE users SET region = 'ca' WHERE name LIKE '%2'",
		"UPDATE users SET name = CONCAT(name, 'x') WHERE name LIKE '%3'",
		"UPDATE users SET name = CONCAT(name, 'x'), region = IF(region = 'eu', 'eu', 'ca'), n = 2, team = 3 WHERE name LIKE '%4'",
	} {
		minimal.Exec(statements)
		p.To.Await(rows, p.From.Text("SELECT name, n, team FROM users WHERE region = 'eu' ORDER BY name"))
	}
	p.Run("resync", "{db}.users", "--key", "s3cret5", "--wait")
	p.AwaitHealthy()
	topics := recordsButRequests(t, p)
	rig.Contains(t, topics, public)
	lacks(t, "a topic", topics, secret)
	lacks(t, "the log", p.Log(), secret)

	p.YAML = strings.Replace(p.YAML, "{transforms:", "{reveal_columns: [name], transforms:", 1)
	p.Restart().AwaitHealthy()
	minimal.Exec("DELETE FROM users WHERE name = 's3cret5'")
	p.AwaitIdle("")
	rig.Contains(t, recordsButRequests(t, p), "s3cret5")
}
