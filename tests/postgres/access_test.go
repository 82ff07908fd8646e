package postgres

import (
	"regexp"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

var advice = regexp.MustCompile(`run ((?:CREATE|ALTER) (?:PUBLICATION|TABLE) .*?)(?:, then|\n|$)`)

// follow runs the statements that a command has advised, in their order.
func (p *pipeline) follow(output string) {
	p.t.Helper()
	for _, match := range advice.FindAllStringSubmatch(output, -1) {
		p.exec(match[1])
	}
}

func TestAdvisedPublicationsKeepUpdatesWorking(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, sharedSource(t), `
		CREATE TABLE keyed (id int PRIMARY KEY, v text); CREATE TABLE heir () INHERITS (keyed);
		CREATE TABLE uniq (id int NOT NULL UNIQUE, v text);
		CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE, v text);
		CREATE TABLE parted (id int PRIMARY KEY, v text) PARTITION BY HASH (id);
		CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		ALTER TABLE part REPLICA IDENTITY NOTHING`)
	p.sourceYAML = "exclude_tables: [public.heir]"
	tables := []string{"uniq", "deferred", "parted"}
	write := func() {
		for _, table := range append(tables, "keyed", "heir") {
			p.exec("INSERT INTO " + table + " SELECT random() * 1e9; UPDATE " + table + " SET v = random()")
		}
	}
	p.launch()
	p.awaitFailure("the publication binwake does not exist", `FOR TABLE ONLY "public"."keyed" WITH`)
	p.follow(p.log())
	write()

	p.start().awaitProblem("public.uniq is not in the publication", "public.deferred is not", "public.parted is not")
	if doctor := p.try("doctor"); doctor.Code != 1 || !strings.Contains(doctor.Stdout, "public.uniq REPLICA IDENTITY FULL") {
		t.Fatalf("doctor gives %+v", doctor)
	}
	p.follow(p.try("status").Stdout)
	write()
	p.awaitEqual(tables...)
	p.eventually(func() string { return p.difference("keyed", "SELECT * FROM ONLY keyed") })

	// What changes while a table is outside the publication is read again, however brief that is.
	p.exec("ALTER PUBLICATION binwake DROP TABLE uniq; DELETE FROM uniq; ALTER PUBLICATION binwake ADD TABLE uniq")
	p.awaitEqual("uniq")
}

func TestRowSecurityFailsAReadAndDoesNotThinIt(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, sharedSource(t), oneTable+"ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON t USING (id = 1)")
	p.exec("CREATE ROLE " + p.name + " LOGIN REPLICATION PASSWORD 'capture-secret' IN ROLE pg_read_all_data")
	p.login = p.name + ":capture-secret"
	rig.Contains(t, p.try("doctor").Stdout, "public.t has row security", "BYPASSRLS")
	p.start().awaitProblem("row-level security", "BYPASSRLS")
	p.exec("ALTER ROLE " + p.name + " BYPASSRLS")
	p.awaitEqual("t")
}
