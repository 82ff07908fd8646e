//go:build sinks

package pgsink

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestALoginOverTLS(t *testing.T) {
	p := newPair(t, mysql, postgres)
	authority := rig.NewIdentity(t, "authority", nil)
	identity := rig.NewIdentity(t, "server", authority)
	// The server takes only a key that is its user's, and nobody else's to read.
	const write = "COPY (SELECT regexp_split_to_table('%s', chr(10))) TO PROGRAM 'umask 077; cat > %s'"
	p.to.exec(fmt.Sprintf(write, identity.Cert, "server.crt"), fmt.Sprintf(write, identity.Key, "server.key"),
		"ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()", "CREATE ROLE "+p.Name+" LOGIN SUPERUSER PASSWORD 'hush'",
		"CREATE TABLE t (id int PRIMARY KEY, encrypted text)", `CREATE FUNCTION encrypted() RETURNS text LANGUAGE sql
			RETURN (SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid())`,
		"ALTER TABLE t ALTER encrypted SET DEFAULT encrypted()")
	p.to.await("SHOW ssl", "on")
	p.to.url = strings.Replace(p.to.url, "postgres@", p.Name+":hush@", 1)
	p.from.exec("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")

	p.configure("tls: true, ca_file: " + rig.NewIdentity(t, "stranger", nil).CertFile)
	rig.Contains(t, p.Try("doctor").Stdout, "put the authority that signed it in ca_file")
	p.start("tls: true, ca_file: " + authority.CertFile)
	p.to.await("SELECT * FROM t", "1 true")
}
