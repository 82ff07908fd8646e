//go:build sinks

package sinks

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config/importer"
	"github.com/binwake/binwake/tests/rig"
)

func TestAnImportedPipelineKeepsTheWholePromise(t *testing.T) {
	t.Parallel()
	name := rig.Unique("t")
	from := rig.Use(t, rig.Source(t), name).Create(`CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(40));
		CREATE TABLE grants (id INT PRIMARY KEY, user INT, FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE);
		INSERT INTO users VALUES (1, 'ann@private'), (2, 'bo@private'); INSERT INTO grants VALUES (1, 1), (2, 2)`)
	to := rig.Use(t, rig.Target(t), name)
	host, port, _ := net.SplitHostPort(rig.Source(t).Address)
	const class = "org.apache.kafka.connect.transforms."
	source := fmt.Sprintf(`connector.class=io.debezium.connector.mysql.MySqlConnector
database.hostname=%s
database.port=%s
database.user=capture
database.password=unused
topic.prefix=server
table.include.list=%[3]s.users,%[3]s.grants
transforms=hide,route
transforms.hide.type=%[4]sMaskField$Value
transforms.hide.fields=email
transforms.route.type=%[4]sRegexRouter
transforms.route.regex=server.%[3]s.(.*)
transforms.route.replacement=cdc.$1`, host, port, name, class)
	sink := fmt.Sprintf(`name=copy
connector.class=io.debezium.connector.jdbc.JdbcSinkConnector
connection.url=jdbc:mysql://%s/%s
connection.username=root
topics=cdc.users,cdc.grants
table.name.format=${source.table}
delete.enabled=true
schema.evolution=basic`, rig.Target(t).Address, name)
	imported, err := importer.Import([]importer.File{{Name: "source.properties", Text: []byte(source)}, {Name: "sink.properties", Text: []byte(sink)}})
	rig.Must(t, err)
	text := strings.ReplaceAll(imported.YAML, "capture:${SOURCE_PASSWORD}", rig.CaptureLogin)
	p := rig.FromText(t, text+"http: {address: 'off'}\n"+rig.NoAudit).Start()
	to.Await("SELECT u.id, g.id FROM users u JOIN grants g ON g.user = u.id WHERE email IS NULL ORDER BY 1", "1 1; 2 2")
	if records := p.Run("tail", "cdc.users", "--from-beginning", "--max", "2"); strings.Contains(records, "private") {
		t.Errorf("the routed topic has a masked value:\n%s", records)
	}

	from.Exec("DELETE FROM users WHERE id = 1")
	to.Await("SELECT id FROM grants", "2")
	from.Exec("TRUNCATE grants")
	to.Await("SELECT COUNT(*) FROM grants", "0")
	p.AwaitHealthy()
	p.Run("verify")
	p.Stop()
}
