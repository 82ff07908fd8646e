//go:build chaos

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
)

// fault is something that an operator does. If its cure is to undo it, cause does that too, once status has said so.
type fault struct {
	name  string
	cause func(*operator)
}

var faults = []fault{
	{"a read-only target", (*operator).makeReadOnly},
	{"a revoked grant", (*operator).revokeGrant},
	{"a locked table", (*operator).lockTable},
	{"the databases put back", (*operator).restoreDatabases},
	{"the databases and the bookkeeping put back", (*operator).restoreTarget},
	{"data_dir put back", (*operator).restoreDataDir},
	{"a row edited", (*operator).editRow},
	{"a row deleted", (*operator).deleteRow},
	{"a second pipeline", (*operator).addRival},
}

func (o *operator) anySink() string { return rig.Pick(o.random, owner, guest) }

func (o *operator) makeReadOnly() {
	o.root.Exec("SET GLOBAL read_only = 1")
	o.addEvent()
	p := o.awaitReport(place{o.anySink(), "events"}, problem.TargetReadOnly)
	rig.Contains(o.t, p.Cure, "turn read_only off")
	o.root.Exec("SET GLOBAL read_only = 0")
}

func (o *operator) revokeGrant() {
	sink := o.anySink()
	grant := rig.Pick(o.random, "INSERT", "UPDATE", "ALL") + " ON " + rig.Pick(o.random, o.copies[sink].Name, "_binwake") + ".*"
	o.t.Log("  " + grant)
	o.root.Exec("REVOKE " + grant + " FROM sink")
	o.addEvent()
	p := o.awaitReport(place{sink, "events"}, problem.TargetDenied)
	rig.Contains(o.t, p.Cure, "grant the sink's user")
	o.root.Exec("GRANT " + grant + " TO sink")
}

// lockTable lets the audit read a table that lags, which it must not take for one that differs.
func (o *operator) lockTable() {
	at := place{o.anySink(), rig.Pick(o.random, "events", "users")}
	session := o.copies[at.sink].Session()
	session.Exec("LOCK TABLES " + at.table + " READ")
	// A wait for a lock may end in an error before it counts as a stall.
	p := o.awaitReport(at, problem.Stalled, problem.SinkFailing)
	o.t.Logf("  %v %s: %v", at, p.Kind, &p)
	rig.Must(o.t, session.Pool().Close())
}

func (o *operator) editRow() {
	o.harmRow(map[string]string{"events": "UPDATE events SET writer = 77", "users": "UPDATE users SET n = n + 1000", "grants": "UPDATE grants SET role = role + 10"})
}

func (o *operator) deleteRow() {
	o.harmRow(map[string]string{"events": "DELETE FROM events", "users": "DELETE FROM users", "grants": "DELETE FROM grants"})
}

// harmRow runs one of some statements, by their tables, on a row of the source's.
func (o *operator) harmRow(statements map[string]string) {
	at := place{o.anySink(), rig.Pick(o.random, "events", "events", "users", "grants")}
	if at.table == "grants" {
		at.sink = owner // in a guest's table, a row with a new key is the target's own
	}
	o.hurt = func(p place) bool { return p == at }
	o.t.Logf("  %v", at)
	o.root.Exec("USE " + o.copies[at.sink].Name)
	if at.table == "events" {
		o.root.Exec(fmt.Sprint(statements[at.table], " WHERE id = ", o.awaitEvent()))
		o.awaitReport(at, problem.RowsDiffer, problem.RowsLost)
		return
	}
	// The writers may mend this one before anything sees it, so only the judge can tell what status has to say.
	o.root.Exec(fmt.Sprintf("%s WHERE %s <= %d ORDER BY %[2]s DESC LIMIT 1", statements[at.table], idOf[at.table], 20+o.random.IntN(80)))
	o.writers.AwaitMore(o.t, o.random.Int64N(4))
}

// restoreDatabases leaves the bookkeeping as it is. Of the guest's tables, it takes only the one
// that loses no rows: a deleted row that came back there would be the target's own by definition.
func (o *operator) restoreDatabases() {
	o.hurt = func(p place) bool { return p.sink == owner || p.table == "events" }
	o.restore(func(database, table string) bool { return database == o.Name || table == "events" })
}

func (o *operator) restoreTarget() {
	o.hurt = everywhere
	o.restore(func(string, string) bool { return true })
}

// restore copies some of the target's tables, lets the sinks go on, and puts the copies back.
func (o *operator) restore(chosen func(database, table string) bool) {
	backup := map[string]dump{}
	o.whileShutOut(func() {
		for _, table := range o.targetTables(chosen) {
			backup[table] = o.dump(table)
		}
	})
	o.writers.AwaitMore(o.t, o.random.Int64N(4))
	o.awaitEvent()
	o.whileShutOut(func() {
		for _, table := range o.targetTables(chosen) {
			if _, known := backup[table]; !known {
				o.root.Exec("DROP TABLE " + table)
			}
		}
		for table, d := range backup {
			o.load(table, d)
		}
	})
	o.awaitReport(place{o.anySink(), "events"}, problem.RowsDiffer, problem.RowsLost, problem.RecordsLost)
}

// whileShutOut keeps the sinks from the target, as a server that is down does, in a fraction of the time.
func (o *operator) whileShutOut(work func()) {
	o.root.Exec("ALTER USER sink ACCOUNT LOCK")
	rig.Eventually(o.t, func() string {
		ids := o.root.Text("SELECT id FROM information_schema.processlist WHERE user IN ('sink', 'unauthenticated user')")
		for id := range strings.FieldsSeq(strings.ReplaceAll(ids, ";", "")) {
			_, _ = o.root.Pool().Exec("KILL " + id) // it may have ended by itself
		}
		return ids
	})
	work()
	o.root.Exec("ALTER USER sink ACCOUNT UNLOCK")
}

func (o *operator) targetTables(chosen func(database, table string) bool) (tables []string) {
	rows, err := compare.Query(o.t.Context(), o.Target.DB,
		"SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema IN ('"+strings.Join(o.databases(), "', '")+"')")
	rig.Must(o.t, err)
	for _, row := range rows {
		if chosen(row[0], row[1]) {
			tables = append(tables, row[0]+"."+row[1])
		}
	}
	return tables
}

// dump is a table's CREATE statement, and its rows as the values of an INSERT.
type dump struct{ definition, values string }

func (o *operator) dump(table string) dump {
	database, name, _ := strings.Cut(table, ".")
	columns := o.root.Text("SELECT column_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position", database, name)
	var values []string
	for column := range strings.SplitSeq(columns, "; ") {
		values = append(values, fmt.Sprintf(`CONCAT('UNHEX(', QUOTE(HEX(CAST(%s AS BINARY))), ')')`, compare.Quote(column)))
	}
	rows := o.root.Text("SELECT CONCAT('(', CONCAT_WS(',', " + strings.Join(values, ", ") + "), ')') FROM " + table)
	return dump{o.definition(table), strings.ReplaceAll(rows, "; ", ",")}
}

func (o *operator) definition(table string) string {
	_, definition, _ := strings.Cut(o.root.Text("SHOW CREATE TABLE "+table), " ")
	return definition
}

// load creates a table again only if it has changed, as DDL is slow.
func (o *operator) load(table string, d dump) {
	database, _, _ := strings.Cut(table, ".")
	if o.definition(table) == d.definition {
		o.root.Exec("DELETE FROM " + table)
	} else {
		o.root.Exec("USE " + database + "; DROP TABLE IF EXISTS " + table + "; " + d.definition)
	}
	if d.values != "" {
		o.root.Exec("INSERT INTO " + table + " VALUES " + d.values)
	}
}

func (o *operator) restoreDataDir() {
	o.hurt = everywhere
	dataDir, backup := filepath.Join(o.Dir, ".binwake"), filepath.Join(o.Dir, "backup")
	o.Kill()
	rig.Must(o.t, os.CopyFS(backup, os.DirFS(dataDir)))
	o.Start()
	o.writers.AwaitMore(o.t, o.random.Int64N(4))
	o.awaitEvent()
	o.Stop()
	rig.Must(o.t, os.RemoveAll(dataDir))
	rig.Must(o.t, os.Rename(backup, dataDir))
	o.Start()
}

// addRival points another pipeline, with a source table of its own, at one of the sinks' tables.
// Its rows stay when it ends, and have to outlast all later faults.
func (o *operator) addRival() {
	at := place{o.anySink(), "events"}
	o.t.Logf("  %v", at)
	o.rivals++
	first := foreignID + 1000*o.rivals
	sinks := fmt.Sprintf("copy: {type: mysql, tls: false, url: '%s', targets: {'{db}.events': '%s.events'}", o.Target.URL("sink"), o.copies[at.sink].Name)
	rival := rig.New(o.t, rig.Options{Source: o.Source, SourceYAML: o.SourceYAML, Embedded: true, Sinks: sinks + "}", YAML: o.yaml})
	rival.From.Exec("CREATE TABLE events (id INT PRIMARY KEY, writer INT)")
	rival.From.Exec(fmt.Sprintf("INSERT INTO events SELECT %d + n, 7 FROM %s", first, rig.Numbers(5)))
	// One of its keys is one of ours.
	taken := o.awaitEvent()
	rival.From.Exec("INSERT INTO events VALUES (?, 7)", taken)
	theirs := fmt.Sprintf("SELECT id, writer FROM %s.events WHERE id BETWEEN %d AND %d ORDER BY id", o.copies[at.sink].Name, first, first+999)
	ours := fmt.Sprint("SELECT writer FROM events WHERE id = ", taken)

	p := o.awaitRival(rival.Start(), problem.OwnerUnknown)
	o.root.Expect(theirs, "")
	rig.Contains(o.t, p.Cure, "set sinks.copy.owns_rows to false", "start again")
	rival.Kill()
	rival.Sinks = sinks + ", owns_rows: false}"
	rival.Configure()

	p = o.awaitRival(rival.Start(), problem.KeyCollision)
	o.copies[at.sink].Expect(ours, "5")
	advice, rest, _ := strings.Cut(p.Cure, ", then ")
	rig.Contains(o.t, advice, "give the rows different keys on the source")
	rival.From.Exec("UPDATE events SET id = ? WHERE id = ?", first, taken)
	o.carryOut(rival, at, problem.Problem{Kind: p.Kind, Reason: p.Reason, Cure: rest})
	o.root.Await(theirs, rival.From.Text("SELECT id, writer FROM events ORDER BY id"))
	rival.AwaitHealthy()
	o.protect(theirs)

	// Each prunes as far as it may without taking the guest's own rows. The judge sees whether that harmed the other.
	for pipeline, sink := range map[*rig.Pipeline]string{rival: "copy", o.Pipeline: at.sink} {
		prune := []string{"resync", "{db}.events", "--prune", "--wait", "--sink", sink}
		if at.sink == guest {
			prune = append(prune, "--keep-own")
		}
		result := pipeline.Try(prune...)
		if result.Code != 0 && !strings.Contains(result.Stderr, "any of them may be a row of") {
			o.t.Fatalf("the prune was neither done nor refused: %+v", result)
		}
	}
	o.copies[at.sink].Expect(ours, "5")
	if alarms := alarm.FindAllString(rival.Log(), -1); len(alarms) > 1 {
		o.t.Fatalf("the second pipeline had one row that differed, and raised %q", alarms)
	}
	rival.Stop()
}

func (o *operator) awaitRival(rival *rig.Pipeline, kind problem.Kind) (found problem.Problem) {
	rival.Eventually(func() string {
		problems := problemsOf(rival.Status())[place{"copy", "events"}]
		i := slices.IndexFunc(problems, func(p problem.Problem) bool { return p.Kind == kind })
		if i < 0 {
			return fmt.Sprintf("the second pipeline's status lacks %s, and has %v", kind, problems)
		}
		found = problems[i]
		return ""
	})
	return found
}
