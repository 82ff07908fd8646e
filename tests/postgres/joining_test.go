package postgres

import (
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestATableThatJoinsThePublicationKeepsTheRowsOfAnOpenTransaction(t *testing.T) {
	t.Parallel()
	// It has a server of its own, as its open transaction would keep other tests from making their slots.
	p := newPipeline(t, rig.Own(t, startSource), `CREATE PUBLICATION binwake;
		CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')`)
	p.start().awaitProblem("public.t is not in the publication")
	open, err := p.db.Begin()
	rig.Must(t, err)
	_, err = open.Exec("INSERT INTO t VALUES (3, 'c'); DELETE FROM t WHERE id = 1")
	rig.Must(t, err)
	p.exec("ALTER PUBLICATION binwake ADD TABLE t")
	p.awaitProblem("may have written to it before it was published")
	rig.Must(t, open.Commit())
	p.awaitEqual("t")
}

func TestATableThatHasLeftAPublishedSchemaForAMomentIsReadAgain(t *testing.T) {
	t.Parallel()
	source := sharedSource(t)
	if source.Version < 150000 {
		t.Skip("a publication can list a schema from version 15 on")
	}
	p := newPipeline(t, source, `CREATE PUBLICATION binwake FOR TABLES IN SCHEMA public; CREATE SCHEMA away;
		CREATE TABLE t (id int PRIMARY KEY)`)
	p.start().awaitEqual("t")
	p.exec("ALTER TABLE t SET SCHEMA away; INSERT INTO away.t VALUES (1); ALTER TABLE away.t SET SCHEMA public")
	p.awaitEqual("t")
}
