package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// ddlCase is a table t(id, a, b) with two rows, to which something happens. {t} is its name.
type ddlCase struct {
	name, setup, changes string
	// free says that it costs no resync, even if capture hears of all of it at once.
	free bool
}

const partitioned = `DROP TABLE {t}; CREATE TABLE {t} (id int PRIMARY KEY, a text, b text) PARTITION BY RANGE (id);
	CREATE TABLE {t}_0 PARTITION OF {t} FOR VALUES FROM (0) TO (10);
	CREATE TABLE {t}_10 PARTITION OF {t} FOR VALUES FROM (10) TO (20);
	INSERT INTO {t} VALUES (1, 'a', 'b'), (11, 'a', 'b')`

const large = `ALTER TABLE {t} ALTER b SET STORAGE EXTERNAL; UPDATE {t} SET b = repeat(id::text, 5000)`

var ddlCases = []ddlCase{
	{name: "renamed", free: true, changes: `INSERT INTO {t} VALUES (3, 'x', 'y'); ALTER TABLE {t} RENAME a TO c;
		INSERT INTO {t} VALUES (4, 'x', 'y'); ALTER TABLE {t} RENAME b TO a; ALTER TABLE {t} RENAME c TO b;
		ALTER TABLE {t} RENAME id TO pk; DELETE FROM {t} WHERE pk = 2`},
	{name: "added", free: true, changes: `INSERT INTO {t} VALUES (3); ALTER TABLE {t} ADD c int NOT NULL DEFAULT 5;
		INSERT INTO {t} VALUES (4); ALTER TABLE {t} ALTER c SET DEFAULT 6; ALTER TABLE {t} ADD d int;
		UPDATE {t} SET d = id; ALTER TABLE {t} ALTER d SET NOT NULL`},
	{name: "dropped", free: true, changes: `INSERT INTO {t} VALUES (3, 'x', 'y'); ALTER TABLE {t} DROP a;
		INSERT INTO {t} VALUES (4, 'y')`},
	{name: "widened", free: true, setup: `ALTER TABLE {t} ALTER a TYPE varchar(3)`,
		changes: `ALTER TABLE {t} ALTER a TYPE text; INSERT INTO {t} VALUES (3, 'longer')`},
	{name: "again_quietly", free: true, changes: `ALTER TABLE {t} DROP b, ADD b text`},
	{name: "again", changes: `INSERT INTO {t} VALUES (3, 'x', 'y'); ALTER TABLE {t} DROP b, ADD b text;
		INSERT INTO {t} VALUES (4, 'x', 'new')`},
	{name: "rewritten", changes: `INSERT INTO {t} VALUES (3, 'x'); ALTER TABLE {t} ALTER a TYPE text USING a || id`},
	{name: "truncated", changes: `TRUNCATE {t}; INSERT INTO {t} VALUES (3, 'x'); ALTER TABLE {t} ALTER a TYPE text USING a || id`},
	{name: "retyped", changes: `UPDATE {t} SET a = '7'; ALTER TABLE {t} ALTER a TYPE int USING a::int + id;
		INSERT INTO {t} VALUES (3, 3)`},
	{name: "unlogged", changes: `ALTER TABLE {t} SET UNLOGGED; DELETE FROM {t} WHERE id = 1; ALTER TABLE {t} SET LOGGED`},
	{name: "recreated", changes: `DROP TABLE {t}; CREATE TABLE {t} (id int PRIMARY KEY, c int); INSERT INTO {t} VALUES (9, 9)`},
	{name: "swapped", changes: `CREATE TABLE {t}_new (LIKE {t} INCLUDING ALL); INSERT INTO {t}_new VALUES (7, 'x', 'y');
		ALTER TABLE {t} RENAME TO {t}_old; ALTER TABLE {t}_new RENAME TO {t}; INSERT INTO {t}_old VALUES (8)`},
	{name: "away_and_back", changes: `ALTER TABLE {t} RENAME TO {t}_away; INSERT INTO {t}_away VALUES (3);
		ALTER TABLE {t}_away RENAME TO {t}`},
	{name: "new_label", free: true, setup: `CREATE TYPE {t}_e AS ENUM ('x'); ALTER TABLE {t} ADD e {t}_e DEFAULT 'x'`,
		changes: `INSERT INTO {t} VALUES (3); ALTER TYPE {t}_e ADD VALUE 'y' BEFORE 'x'; UPDATE {t} SET e = 'y' WHERE id = 1`},
	{name: "renamed_label", setup: `CREATE TYPE {t}_e AS ENUM ('x'); ALTER TABLE {t} ADD e {t}_e DEFAULT 'x'`,
		changes: `ALTER TYPE {t}_e RENAME VALUE 'x' TO 'y'; ALTER TYPE {t}_e ADD VALUE 'x'`},
	{name: "toast", setup: large, changes: `UPDATE {t} SET a = 'x' WHERE id = 1; UPDATE {t} SET id = 5 WHERE id = 2`},
	{name: "toast_full", free: true, setup: large + `; ALTER TABLE {t} REPLICA IDENTITY FULL`,
		changes: `UPDATE {t} SET a = 'x' WHERE id = 1; UPDATE {t} SET id = 5 WHERE id = 2`},
	{name: "generated", setup: `ALTER TABLE {t} ADD g text GENERATED ALWAYS AS (a || b) STORED`,
		changes: `UPDATE {t} SET a = 'x' WHERE id = 1; INSERT INTO {t} VALUES (3, 'y', 'z')`},
	{name: "deferrable", setup: `ALTER TABLE {t} DROP CONSTRAINT {t}_pkey, ADD PRIMARY KEY (id) DEFERRABLE, REPLICA IDENTITY FULL`,
		changes: `UPDATE {t} SET id = id + 1`},
	{name: "other_identity", setup: `UPDATE {t} SET a = id; ALTER TABLE {t} ALTER a SET NOT NULL, ADD CONSTRAINT {t}_a UNIQUE (a)`,
		changes: `ALTER TABLE {t} REPLICA IDENTITY USING INDEX {t}_a; UPDATE {t} SET id = 7 WHERE id = 1;
		ALTER TABLE {t} REPLICA IDENTITY DEFAULT`},
	{name: "new_partition", free: true, setup: partitioned,
		changes: `CREATE TABLE {t}_20 PARTITION OF {t} FOR VALUES FROM (20) TO (30); INSERT INTO {t} VALUES (21);
		CREATE TABLE {t}_30 (LIKE {t}); ALTER TABLE {t} ATTACH PARTITION {t}_30 FOR VALUES FROM (30) TO (40);
		ALTER TABLE {t} ADD c int DEFAULT 5; UPDATE {t} SET id = 12 WHERE id = 1`},
	{name: "attached", setup: partitioned, changes: `DO 'BEGIN CREATE TABLE {t}_20 (LIKE {t})$ INSERT INTO {t}_20 VALUES (21)$
		ALTER TABLE {t} ATTACH PARTITION {t}_20 FOR VALUES FROM (20) TO (30)$ END'`},
	{name: "reattached", setup: partitioned, changes: `ALTER TABLE {t} DETACH PARTITION {t}_10; UPDATE {t}_10 SET a = 'x';
		ALTER TABLE {t} ATTACH PARTITION {t}_10 FOR VALUES FROM (10) TO (20)`},
	{name: "brief_partition", setup: partitioned, changes: `CREATE TABLE {t}_20 PARTITION OF {t} FOR VALUES FROM (20) TO (30);
		INSERT INTO {t} VALUES (21); DROP TABLE {t}_20`},
	{name: "by_case", free: true, changes: `ALTER TABLE {t} RENAME b TO "A"; INSERT INTO {t} VALUES (3, 'x', 'y');
		ALTER TABLE {t} DROP a; INSERT INTO {t} VALUES (4, 'y')`},
	{name: "keyless", setup: `ALTER TABLE {t} DROP CONSTRAINT {t}_pkey; INSERT INTO {t} SELECT i % 90 FROM generate_series(1, 200) i`,
		changes: `INSERT INTO {t} VALUES (1, 'a', 'b'); ALTER TABLE {t} ALTER a TYPE text USING a || id`},
	{name: "full_root", setup: partitioned + "; " + large + `; ALTER TABLE {t} REPLICA IDENTITY FULL`,
		changes: `UPDATE {t} SET id = 2 WHERE id = 1`},
}

func TestTopicsFollowWhatSendsNoEvent(t *testing.T) {
	t.Parallel()
	for _, stopped := range []bool{false, true} {
		t.Run(fmt.Sprint("stopped=", stopped), func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, sharedSource(t), publishAll)
			run := func(c ddlCase, statements string) {
				for statement := range strings.SplitSeq(statements, ";") {
					// A $ stands for a semicolon within one statement.
					p.exec(strings.NewReplacer("{t}", "t_"+c.name, "$", ";").Replace(statement))
				}
			}
			var tables []string
			for _, c := range ddlCases {
				run(c, "CREATE TABLE {t} (id int PRIMARY KEY, a text, b text); INSERT INTO {t} VALUES (1, 'a', 'b'), (2, 'a', 'b');"+c.setup)
				tables = append(tables, "t_"+c.name)
			}
			p.start().awaitEqual()
			if stopped {
				p.stop()
			}
			for _, c := range ddlCases {
				run(c, c.changes)
			}
			if stopped {
				p.start()
			}
			p.awaitEqual(append(tables, "t_swapped_old")...)
			for _, c := range ddlCases {
				// A partition that is made by ATTACH is free only if it is still empty when it is seen, as it is here.
				if c.free && p.resyncs("t_"+c.name) > 0 {
					t.Errorf("%s has cost a resync", c.name)
				}
			}
		})
	}
}

func TestAHiddenColumnStaysHiddenUnderAnyName(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, sharedSource(t), publishAll)
	p.yaml = "tables:"
	tables := []string{"renamed", "traded", "replaced", "moved", "attached"}
	for _, table := range tables {
		p.exec(fmt.Sprintf(`CREATE TABLE %s (id int PRIMARY KEY, note text, secret text);
			INSERT INTO %[1]s VALUES (1, 'plain', 'telltale')`, table))
		p.yaml += fmt.Sprintf("\n  public.%s: {exclude_columns: [secret]}", table)
	}
	p.exec(`CREATE TABLE root (id int PRIMARY KEY, note text, secret text) PARTITION BY RANGE (id);
		CREATE TABLE detached PARTITION OF root DEFAULT; INSERT INTO root VALUES (1, 'plain', 'telltale');
		CREATE TABLE joined (LIKE root INCLUDING ALL) PARTITION BY RANGE (id)`)
	p.yaml += "\n  public.root: {exclude_columns: [secret]}"
	p.start().awaitEqual()
	p.stop()
	p.each(`ALTER TABLE root DETACH PARTITION detached; ALTER TABLE joined ATTACH PARTITION attached DEFAULT;
		INSERT INTO joined VALUES (2, 'plain', 'telltale');
		ALTER TABLE renamed RENAME secret TO a; INSERT INTO renamed VALUES (2, 'plain', 'telltale');
		ALTER TABLE renamed RENAME a TO b;
		ALTER TABLE traded RENAME secret TO x; ALTER TABLE traded RENAME note TO y; ALTER TABLE traded RENAME x TO note;
		INSERT INTO traded VALUES (2, 'plain', 'telltale');
		ALTER TABLE replaced RENAME secret TO c; INSERT INTO replaced VALUES (2, 'plain', 'telltale');
		ALTER TABLE replaced DROP c, ADD c text; INSERT INTO replaced VALUES (3, 'plain', 'plain');
		ALTER TABLE moved RENAME TO elsewhere; ALTER TABLE elsewhere RENAME secret TO d;
		INSERT INTO elsewhere VALUES (2, 'plain', 'telltale')`)
	p.start()
	for table, columns := range map[string]string{
		"renamed": "id, note", "traded": "id, y", "replaced": "id, note, c", "elsewhere": "id, note",
		"detached": "id, note", "joined": "id, note",
	} {
		p.eventually(func() string { return p.difference(table, "SELECT "+columns+" FROM "+table) })
	}
	p.awaitEqual()
	for _, table := range append(tables, "elsewhere", "detached", "joined") {
		records, _ := p.records(table)
		for _, r := range records {
			if strings.Contains(r.text, telltale) {
				t.Errorf("%s has %s", table, r.text)
			}
		}
	}
}

func TestATypeIsAlteredBeforeTheFirstRowThatNeedsIt(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, sharedSource(t), publishAll+`CREATE TYPE mood AS ENUM ('old'); CREATE TYPE part AS (m mood);
		CREATE TABLE t (id int PRIMARY KEY, p part)`)
	p.start().awaitEqual()
	awaitRow := func(text, definition string) {
		p.eventually(func() string {
			records, _ := p.records("t")
			row := slices.IndexFunc(records, func(r record) bool { return r.After["p"] == text })
			if row < 0 {
				return "no row has " + text
			}
			if !slices.ContainsFunc(records[:row], func(r record) bool { return r.Op == "m" && strings.Contains(r.text, definition) }) {
				t.Fatalf("%s comes before a marker with %s", text, definition)
			}
			return ""
		})
	}
	p.exec("INSERT INTO t VALUES (1, '(old)')")
	awaitRow("(old)", `"old"`)
	p.each("ALTER TYPE mood ADD VALUE 'novel'; INSERT INTO t VALUES (2, '(novel)')")
	awaitRow("(novel)", `"novel"`)
	p.each("ALTER TYPE part ADD ATTRIBUTE extra int; INSERT INTO t VALUES (3, '(old,5)')")
	awaitRow("(old,5)", `"extra"`)
}

func TestAnOutboxLosesNoEventWhenItIsNewOrRewritten(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, sharedSource(t), publishAll)
	p.yaml = "tables:\n  public.outbox:\n    transforms: [outbox: {}]"
	p.start().stop()
	p.each(`CREATE TABLE outbox (id text PRIMARY KEY, aggregatetype text, aggregateid text, payload jsonb);
		INSERT INTO outbox VALUES ('e1', 'order', '1', '"first"'); DELETE FROM outbox; VACUUM FULL outbox;
		INSERT INTO outbox VALUES ('e2', 'order', '1', '"second"'); DELETE FROM outbox`)
	p.start()
	p.eventually(func() string {
		if tables := p.status().Tables; len(tables) == 0 || tables[0].PendingReads > 0 {
			return "the outbox is unknown or behind"
		}
		return ""
	})
	p.awaitEqual()
	p.stop()
	events := p.try("tail", "public.outbox", "--from-beginning").Stdout
	if strings.Count(events, "first") != 1 || strings.Count(events, "second") != 1 {
		t.Errorf("the events are:\n%s", events)
	}
}
