//go:build chaos

package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/workload"
)

const (
	maxLanes = 4
	// faultsPerPipeline bounds the other pipelines and the dropped tables that pile up.
	faultsPerPipeline = 25
	lookInterval      = 400 * time.Millisecond
	// foreignID is the least id of a row that is not the source's.
	foreignID = 1_000_000
	// The sink that owns its tables, and the one whose tables have rows of their own.
	owner, guest = "owner", "guest"
)

// intervals are the settings under which faults are drawn, and how long status may then be green over a difference.
type intervals struct {
	yaml       string
	greenLimit time.Duration
	// perLane is how many faults are worth the start of another target.
	perLane int
}

var intervalsByName = map[string]intervals{
	"short":   {quickAudit + "\nstall_limit: 3s", 2 * time.Minute, 9},
	"default": {"", 10 * time.Minute, 4},
}

func TestOperators(t *testing.T) {
	count, seeds := rig.Count(t, "BINWAKE_OPERATOR_FAULTS", 20), rig.Random(t)
	settings, known := intervalsByName[cmp.Or(os.Getenv("BINWAKE_INTERVALS"), "short")]
	if !known {
		t.Fatal("BINWAKE_INTERVALS is short or default")
	}
	rig.Patience = max(rig.Patience, settings.greenLimit+time.Minute)
	// Faults are dealt from shuffled decks, so that a short run has every kind too.
	var drawn []fault
	for len(drawn) < count {
		for _, i := range seeds.Perm(len(faults)) {
			drawn = append(drawn, faults[i])
		}
	}
	totals := &tally{counts: map[string]int{}}
	t.Cleanup(func() {
		t.Logf("%v; status was green over a difference for at most %s", totals.counts, totals.longestGreen)
	})
	// Pipelines run side by side, since most of a fault's time is waiting.
	lanes := min(maxLanes, (count+settings.perLane-1)/settings.perLane)
	for lane := range lanes {
		random := rand.New(rand.NewPCG(seeds.Uint64(), 0))
		own := drawn[lane*count/lanes : (lane+1)*count/lanes]
		t.Run(fmt.Sprint("lane ", lane), func(t *testing.T) {
			t.Parallel()
			// A target of its own, since read_only and the bookkeeping belong to a whole server.
			options := rig.Options{Target: rig.Own(t, rig.StartTarget), Embedded: true, YAML: settings.yaml}
			if lane%2 == 1 {
				options.Source, options.Partitions = rig.GTIDSource(t), 3
			}
			for some := range slices.Chunk(own, faultsPerPipeline) {
				t.Run("pipeline", func(t *testing.T) {
					o := &operator{t: t, random: random, intervals: settings, totals: totals}
					o.start(options)
					for _, f := range some {
						o.undergo(f)
					}
					t.Logf("equal after %d faults and %d transactions", len(some), o.writers.Stop())
				})
			}
		})
	}
}

// tally counts the faults of all lanes, and the cures.
type tally struct {
	mu           sync.Mutex
	counts       map[string]int
	longestGreen time.Duration
}

func (a *tally) add(name string, green time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.counts[name]++
	a.longestGreen = max(a.longestGreen, green.Round(100*time.Millisecond))
}

// place is a table, without its database, in a sink.
type place struct{ sink, table string }

// operator does harm to one pipeline, and then what its status says.
type operator struct {
	*rig.Pipeline
	intervals
	t       *testing.T
	random  *rand.Rand
	totals  *tally
	writers *workload.Writers
	// root is one session on the target, and copies holds each sink's database there.
	root   *rig.DB
	copies map[string]*rig.DB
	// foreign holds, for each query, the rows that are not the source's and must never change.
	foreign map[string]string
	rivals  int

	// hurt tells where the present fault may make rows differ, and hurtBefore where the last one did.
	hurt, hurtBefore func(place) bool
	alarms           int
	looked           time.Time
	cured            map[string][]time.Time
}

// guestTables leaves out those that the source truncates, whose rows a guest rightly keeps.
var guestTables = []string{"users", "grants", "events"}

// idOf names the column by which each of those has its foreign rows told.
var idOf = map[string]string{"users": "id", "grants": "user_id", "events": "id"}

func nowhere(place) bool    { return false }
func everywhere(place) bool { return true }

func (o *operator) start(options rig.Options) {
	options.SourceYAML = "tls: false" // each command connects anew, and handshakes would be much of its time
	settings := fmt.Sprintf("type: mysql, tls: false, url: '%s', schema_evolution: follow, batch_size: %d", options.Target.URL("sink"), rig.Pick(o.random, 100, 10_000))
	options.Sinks = fmt.Sprintf("%s: {%s}\n%s: {%[2]s, owns_rows: false, targets: {'{db}.*': '{db}_guest.*'}, tables: ['{db}.%[4]s']}",
		owner, settings, guest, strings.Join(guestTables, "', '{db}."))
	o.Pipeline = rig.New(o.t, options)
	o.root = rig.Use(o.t, o.Target, "mysql").Session()
	o.root.Exec("SET foreign_key_checks = 0; DROP DATABASE IF EXISTS _binwake; DROP USER IF EXISTS sink; CREATE USER sink; SET GLOBAL read_only = 0")
	o.copies = map[string]*rig.DB{owner: o.To, guest: rig.Use(o.t, o.Target, o.Name+"_guest").Create()}
	for _, database := range o.databases() {
		o.root.Exec("GRANT ALL ON " + database + ".* TO sink")
	}
	o.copies[guest].Exec(workload.Schema + fmt.Sprintf(`
		INSERT INTO users (id, email, seat) SELECT %d + n, CONCAT('own', n), %[1]d + n FROM %s;
		INSERT INTO grants SELECT id, 1 FROM users;
		INSERT INTO events SELECT id, 9 FROM users;
		DROP TABLE tags`, foreignID, rig.Numbers(10)))
	o.foreign = map[string]string{}
	o.protect(fmt.Sprintf("SELECT id, email, seat, n FROM %s_guest.users WHERE id > %d ORDER BY id", o.Name, foreignID))
	o.protect(fmt.Sprintf("SELECT user_id, role FROM %s_guest.grants WHERE user_id > %d ORDER BY user_id", o.Name, foreignID))
	o.protect(fmt.Sprintf("SELECT id, writer FROM %s_guest.events WHERE writer = 9 ORDER BY id", o.Name))

	o.writers = workload.Start(o.t, o.From, workload.Options{Rows: 100, DDL: true, DDLEvery: 8, Pause: 200 * time.Millisecond, Yield: 100})
	o.hurt, o.hurtBefore, o.cured = nowhere, nowhere, map[string][]time.Time{}
	o.Start()
	o.awaitEvent()
	o.settle()
}

func (o *operator) databases() []string { return []string{o.Name, o.Name + "_guest", "_binwake"} }

// protect notes the rows that a query now gives.
func (o *operator) protect(query string) {
	rows, err := compare.Query(o.t.Context(), o.Target.DB, query)
	if err != nil || len(rows) == 0 {
		o.t.Fatalf("%s gives no rows to protect: %v", query, err)
	}
	o.foreign[query] = o.root.Text(query)
}

// undergo causes a fault, and follows it to its end.
func (o *operator) undergo(f fault) {
	began := time.Now()
	o.hurt, o.hurtBefore = nowhere, o.hurt
	clear(o.cured)
	o.t.Log(f.name)
	f.cause(o)
	// The cures have to work while the source is busy.
	o.Eventually(o.look)
	o.settle()
	o.totals.add(f.name, 0)
	o.t.Logf("  %s: equal and healthy after %s", f.name, time.Since(began).Round(100*time.Millisecond))
}

// settle goes on curing, with the source at rest, until status and the judge agree that all is equal.
func (o *operator) settle() {
	o.writers.WhileResting(func() {
		var greenSince time.Time
		o.Eventually(func() string {
			status := o.status()
			complaint := o.cure(status)
			difference := ""
			if complaint == "" {
				difference = o.difference()
			}
			switch {
			case difference == "":
				o.noteGreen(greenSince)
				greenSince = time.Time{}
			case greenSince.IsZero():
				greenSince = time.Now()
			case time.Since(greenSince) > o.greenLimit:
				o.t.Fatalf("status has been green for %s over a difference: %s", o.greenLimit, difference)
			}
			return cmp.Or(complaint, difference, unsettled(status))
		})
	})
}

func (o *operator) noteGreen(since time.Time) {
	if !since.IsZero() {
		o.totals.add("waits for the audit", time.Since(since))
	}
}

func unsettled(status control.Status) string {
	for _, table := range status.Tables {
		for _, sink := range table.Sinks {
			if sink.State != control.InStep {
				return table.Table + " is " + sink.State + " in " + sink.Sink
			}
		}
	}
	return ""
}

// look asks for the status once, cures what it says, and returns that.
func (o *operator) look() string { return o.cure(o.status()) }

// status is the pipeline's, once it was checked for false alarms and the target for lost rows.
func (o *operator) status() control.Status {
	o.t.Helper()
	// Each look is a process, and several lanes of them without a pause would starve the pipelines.
	time.Sleep(time.Until(o.looked.Add(lookInterval)))
	status := o.Status()
	o.looked = time.Now()
	for at, problems := range problemsOf(status) {
		for _, p := range problems {
			if !slices.Contains(passing, p.Kind) && !o.hurt(at) {
				o.t.Fatalf("a false alarm in %v: %v", at, &p)
			}
		}
	}
	// The log has the alarms that came and went between two looks. It gets each only at the end of a pass.
	logged := alarm.FindAllStringSubmatch(o.Log(), -1)
	for _, line := range logged[o.alarms:] {
		at := place{line[2], strings.TrimPrefix(line[1], o.Name+".")}
		if !o.hurt(at) && !o.hurtBefore(at) {
			o.t.Fatalf("a false alarm: %s", line[0])
		}
	}
	o.alarms = len(logged)
	for query, want := range o.foreign {
		o.root.Expect(query, want)
	}
	return status
}

func problemsOf(status control.Status) map[place][]problem.Problem {
	found := map[place][]problem.Problem{}
	for _, table := range status.Tables {
		_, name, _ := strings.Cut(table.Table, ".")
		for _, sink := range table.Sinks {
			if len(sink.Problems) > 0 {
				found[place{sink.Sink, name}] = sink.Problems
			}
		}
	}
	return found
}

// awaitReport waits, while the writers go on, until status has a problem of one of some kinds in a place.
func (o *operator) awaitReport(at place, kinds ...problem.Kind) (found problem.Problem) {
	o.t.Helper()
	began := time.Now()
	o.Eventually(func() string {
		problems := problemsOf(o.status())[at]
		i := slices.IndexFunc(problems, func(p problem.Problem) bool { return slices.Contains(kinds, p.Kind) })
		if i >= 0 {
			found = problems[i]
			return ""
		}
		if time.Since(began) > o.greenLimit {
			o.t.Fatalf("after %s, status has none of %v for %v, but %v", o.greenLimit, kinds, at, problems)
		}
		return "status has yet to report it"
	})
	o.totals.add("reports of "+string(found.Kind), time.Since(began))
	return found
}

// addEvent inserts a row that no writer will touch, so that its loss cannot heal by itself. It returns the id.
func (o *operator) addEvent() int64 {
	result, err := o.From.Pool().ExecContext(o.t.Context(), "INSERT INTO events (writer) VALUES (5)")
	rig.Must(o.t, err)
	id, err := result.LastInsertId()
	rig.Must(o.t, err)
	return id
}

// awaitEvent is addEvent, and waits until both sinks have the row.
func (o *operator) awaitEvent() int64 {
	id := o.addEvent()
	for _, db := range o.copies {
		db.Await(fmt.Sprint("SELECT writer FROM events WHERE id = ", id), "5")
	}
	return id
}

// difference is the judge. It compares the source's columns, in all rows but the foreign ones.
func (o *operator) difference() string {
	tables, err := compare.Tables(o.t.Context(), o.Source.DB, o.Name)
	rig.Must(o.t, err)
	for table, columns := range tables {
		var names []string
		for _, column := range columns {
			names = append(names, compare.Quote(column.Name))
		}
		query := "SELECT " + strings.Join(names, ", ") + " FROM " + table
		if slices.Contains(guestTables, table) {
			query += fmt.Sprintf(" WHERE %s < %d", idOf[table], foreignID)
		}
		want := sortedRows(o.From.Text(query))
		for sink, db := range o.copies {
			if sink == guest && !slices.Contains(guestTables, table) {
				continue
			}
			got := sortedRows(db.Text(query))
			if !slices.Equal(got, want) {
				return fmt.Sprintf("%s in %s lacks %.300s, and has %.300s", table, sink, without(want, got), without(got, want))
			}
		}
	}
	return ""
}

func sortedRows(text string) []string { return slices.Sorted(strings.SplitSeq(text, "; ")) }

func without(rows, others []string) string {
	return fmt.Sprintf("%q", slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) }))
}
