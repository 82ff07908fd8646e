package privacy

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/rig"
)

const hiding = rig.NoAudit + `
tables:
  "{db}.*": {transforms: [{mask: {columns: [token], hash_key: 0123456789abcdef}}]}
  "{db}.users": {exclude_columns: [pw], transforms: [{mask: {columns: [ssn], value: xxx}}]}
  "{db}.cards": {topic: {partitions: 2}}
  "{db}.staff": {include_columns: [id, nick]}
`

// hidingForSinks is the same entries, for a sink's hide. A sink may be added after token was dropped,
// and would take the plain name for a misspelling, which holds every table.
const hidingForSinks = `"{db}.*": {transforms: [{mask: {columns: [/token/], hash_key: 0123456789abcdef}}]},
  "{db}.users": {exclude_columns: [pw], transforms: [{mask: {columns: [ssn], value: xxx}}]},
  "{db}.staff": {include_columns: [id, nick]}`

// late is in the values of one column that is published at first, and hidden at some step.
const late = "l8ter"

// table is what the test knows of one on the source. Its first column, id, is not listed.
type table struct {
	name    string
	columns []column
}

type column struct {
	name string
	// value is what its rows hold, and is empty if the source computes that.
	value string
	// input says that another column is computed from it, so the source will not rename or drop it.
	input bool
	// original marks the column that is hidden late.
	original bool
}

// history draws statements that move hidden values about.
type history struct {
	t      *testing.T
	p      *rig.Pipeline
	random *rand.Rand
	source *rig.DB
	tables []*table
	sinks  []string
	// hide is every sink's entries, in a history whose pipeline hides no column.
	hide string
	// people has the column with late values, and hiddenAt counts the sinks that there were when it was hidden.
	people   *table
	hiddenAt int
	count    int
}

func TestNoHistoryShowsWhatIsHidden(t *testing.T) {
	random := rig.Random(t)
	for range rig.Count(t, "BINWAKE_HISTORIES", 4) {
		seed := uint64(rig.Count(t, "BINWAKE_HISTORY_SEED", int(random.Uint32())))
		t.Run(fmt.Sprint("BINWAKE_HISTORY_SEED=", seed), func(t *testing.T) {
			t.Parallel()
			h := begin(t, seed, "")
			h.run()
			keptSecret(t, h.p, h.sinks...)
			rig.Contains(t, contents(t, h.p, "first")+files(t, h.p), late)
			for _, name := range h.sinks[h.hiddenAt:] {
				lacks(t, "sink "+name, contents(t, h.p, name), late)
			}
		})
	}
}

func TestNoHistoryShowsASinkWhatItHides(t *testing.T) {
	t.Parallel()
	random := rig.Random(t)
	for range rig.Count(t, "BINWAKE_HISTORIES", 1) {
		seed := uint64(rig.Count(t, "BINWAKE_HISTORY_SEED", int(random.Uint32())))
		t.Run(fmt.Sprint("BINWAKE_HISTORY_SEED=", seed), func(t *testing.T) {
			t.Parallel()
			h := begin(t, seed, hidingForSinks)
			h.run()
			h.p.AwaitIdle("")
			keptFrom(t, h.p, h.sinks...)
			for _, name := range h.sinks[h.hiddenAt:] {
				lacks(t, "sink "+name, contents(t, h.p, name), late)
			}
		})
	}
}

func (h *history) run() {
	lateStep := 10 + h.random.IntN(25)
	for step := range 40 {
		if step == lateStep {
			h.hideLate()
		}
		h.step()
	}
	if !h.p.Process.Running() {
		h.p.Start()
	}
	h.sparesInnocentTables()
}

// sinkOf is sink, or hidingSink if there are entries.
func sinkOf(t *testing.T, name, evolution, hide string) string {
	if hide == "" {
		return sink(t, name, evolution)
	}
	return hidingSink(t, name, evolution, hide)
}

func begin(t *testing.T, seed uint64, hide string) *history {
	random := rand.New(rand.NewPCG(seed, 0))
	shared := hiding
	if hide != "" {
		shared = rig.NoAudit + "\n"
	}
	p := rig.New(t, rig.Options{
		Embedded: true, Partitions: 1 + random.IntN(2), SourceYAML: "exclude_tables: ['{db}.vault']", Sinks: sinkOf(t, "first", "follow", hide),
		YAML: shared + rig.Pick(random, "", "", "format: debezium", "format: maxwell"),
	})
	rig.Use(t, p.Source, p.Name+"_elsewhere").Create()
	h := &history{t: t, p: p, random: random, source: p.From.Session(), sinks: []string{"first"}, hide: hide}
	h.create(&table{"users", []column{{name: "name", value: public}, {name: "pw", value: secret}, {name: "ssn", value: secret}, {name: "city", value: public}}})
	h.create(&table{"cards", []column{{name: "token", value: secret}, {name: "brand", value: public}}})
	h.create(&table{"staff", []column{{name: "nick", value: public}, {name: "salary", value: secret}}})
	h.create(&table{"vault", []column{{name: "combination", value: secret}, {name: "hint", value: secret}}})
	h.people = &table{"people", []column{{name: "phone", value: late, original: true}, {name: "town", value: public}}}
	h.create(h.people)
	// No step touches this one, so each sink has to get its row.
	h.exec("CREATE TABLE control (id INT PRIMARY KEY, v TEXT); INSERT INTO control VALUES (1, '%s')", public)
	p.Start()
	rig.Use(t, rig.Target(t), p.Name+"_first").Await("SELECT COUNT(*) FROM people", "1")
	return h
}

// hideLate hides a column by the names that it and its table have now, and adds a sink at the same start.
func (h *history) hideLate() {
	at := slices.IndexFunc(h.people.columns, func(c column) bool { return c.original })
	entry := fmt.Sprintf("  '/{db}.%s/': {exclude_columns: [%s]}\n", h.people.name, h.people.columns[at].name)
	h.t.Log(entry)
	h.p.YAML = strings.Replace(h.p.YAML, "tables:\n", "tables:\n"+entry, 1)
	if h.hide != "" {
		h.hide += ", " + strings.TrimSpace(entry)
		h.p.Sinks = strings.ReplaceAll(h.p.Sinks, hidingForSinks, h.hide)
	}
	h.hiddenAt = len(h.sinks)
	h.addSink(nil)
}

// sparesInnocentTables requires that a table with nothing hidden in its past goes through the same steps, and never waits.
func (h *history) sparesInnocentTables() {
	plain := &table{"plain", []column{{name: "x", value: public}, {name: "y", value: public}}}
	h.create(plain)
	for _, step := range []func(*table){h.renameColumn, h.swapColumns, h.ghost, h.percona, h.renameTable, h.addColumn, h.copyLike, h.copySelect} {
		step(plain)
		h.write(plain)
	}
	first := rig.Use(h.t, rig.Target(h.t), h.p.Name+"_first")
	for _, t := range h.tables[len(h.tables)-3:] {
		rows := fmt.Sprintf("SELECT id, %s FROM %s ORDER BY id", strings.Join(t.written(), ", "), t.name)
		first.Await(rows, h.source.Text(rows))
	}
}

func (h *history) exec(format string, args ...any) {
	h.t.Helper()
	statement := fmt.Sprintf(format, args...)
	h.t.Log(statement)
	h.source.Exec(statement)
}

// fresh returns a name that nothing has had.
func (h *history) fresh(prefix string) string {
	h.count++
	return fmt.Sprintf("%s%d", prefix, h.count)
}

func (h *history) create(t *table) {
	h.exec("CREATE TABLE %s (id INT PRIMARY KEY, %s VARCHAR(40))", t.name, strings.Join(t.written(), " VARCHAR(40), "))
	h.tables = append(h.tables, t)
	h.write(t)
}

// written lists the columns that take values.
func (t *table) written() (names []string) {
	for _, c := range t.columns {
		if c.value != "" {
			names = append(names, c.name)
		}
	}
	return names
}

func (h *history) write(t *table) {
	values := []string{h.fresh("")}
	for _, c := range t.columns {
		if c.value != "" {
			values = append(values, "'"+h.fresh(c.value)+"'")
		}
	}
	h.exec("INSERT INTO %s (id, %s) VALUES (%s)", t.name, strings.Join(t.written(), ", "), strings.Join(values, ", "))
	switch h.random.IntN(4) {
	case 0:
		h.exec("UPDATE %s SET id = id + 1000 ORDER BY id DESC LIMIT 1", t.name)
	case 1:
		h.exec("DELETE FROM %s WHERE id <> %s LIMIT 1", t.name, values[0])
	}
}

func (h *history) step() {
	t := rig.Pick(h.random, h.tables...)
	rig.Pick(h.random,
		h.renameColumn, h.renameColumn, h.swapColumns, h.generate, h.settleGenerated, h.addColumn, h.dropColumn,
		h.copyLike, h.copySelect, h.renameTable, h.swapTables, h.ghost, h.percona, h.outsideBinlog, h.restart, h.restart, h.addSink,
	)(t)
	h.write(t)
}

// free returns the columns that the source lets a statement rename or drop, in a random order.
func (h *history) free(t *table) (columns []*column) {
	for _, at := range h.random.Perm(len(t.columns)) {
		if c := &t.columns[at]; c.value != "" && !c.input {
			columns = append(columns, c)
		}
	}
	return columns
}

// alter runs clauses, at times beside one that capture cannot follow.
func (h *history) alter(t *table, format string, args ...any) {
	h.t.Helper()
	unusual := rig.Pick(h.random, "", "", ", CONVERT TO CHARACTER SET utf8mb4, CHARACTER SET utf8mb4")
	h.exec("ALTER TABLE %s %s%s", t.name, fmt.Sprintf(format, args...), unusual)
}

func (h *history) renameColumn(t *table) {
	if free := h.free(t); len(free) > 0 {
		old := free[0].name
		free[0].name = h.fresh("c")
		h.alter(t, "CHANGE %s %s VARCHAR(40)%s", old, free[0].name, rig.Pick(h.random, "", " AFTER id"))
	}
}

func (h *history) swapColumns(t *table) {
	if free := h.free(t); len(free) > 1 {
		a, b := free[0], free[1]
		h.alter(t, "CHANGE %s %s VARCHAR(40), CHANGE %[2]s %[1]s VARCHAR(40)", a.name, b.name)
		a.name, b.name = b.name, a.name
	}
}

func (h *history) generate(t *table) {
	input := &t.columns[h.random.IntN(len(t.columns))]
	input.input = true
	name := h.fresh("g")
	h.alter(t, "ADD %s VARCHAR(40) AS (LOWER(%s)) %s", name, input.name, rig.Pick(h.random, "VIRTUAL", "STORED"))
	t.columns = append(t.columns, column{name: name})
}

// settleGenerated makes an ordinary column of one that was computed.
func (h *history) settleGenerated(t *table) {
	if free := h.free(t); len(free) > 0 {
		settled := column{name: h.fresh("s"), value: free[0].value}
		h.alter(t, "ADD %s VARCHAR(40) AS (LOWER(%s)) STORED", settled.name, free[0].name)
		h.alter(t, "MODIFY %s VARCHAR(40)", settled.name)
		t.columns = append(t.columns, settled)
	}
}

func (h *history) addColumn(t *table) {
	added := column{name: h.fresh("a"), value: public}
	h.alter(t, "ADD %s VARCHAR(40)%s", added.name, rig.Pick(h.random, "", " FIRST"))
	t.columns = append(t.columns, added)
}

func (h *history) dropColumn(t *table) {
	if free := h.free(t); len(free) > 1 && !free[0].original {
		name := free[0].name
		h.alter(t, "DROP %s", name)
		t.columns = slices.DeleteFunc(t.columns, func(c column) bool { return c.name == name })
	}
}

// fill copies a table's rows into another that has its columns.
func (h *history) fill(t *table, name string) *table {
	h.exec("INSERT INTO %s (id, %s) SELECT id, %[2]s FROM %s", name, strings.Join(t.written(), ", "), t.name)
	return &table{name, slices.Clone(t.columns)}
}

func (h *history) copyLike(t *table) {
	name := h.fresh("like")
	h.exec("CREATE TABLE %s LIKE %s", name, t.name)
	h.tables = append(h.tables, h.fill(t, name))
}

func (h *history) copySelect(t *table) {
	copied := &table{h.fresh("copy"), slices.Clone(t.columns)}
	h.exec("CREATE TABLE %s (PRIMARY KEY (id)) SELECT * FROM %s", copied.name, t.name)
	h.tables = append(h.tables, copied)
}

func (h *history) renameTable(t *table) {
	old := t.name
	t.name = h.fresh("moved")
	elsewhere := h.p.Name + "_elsewhere.t"
	h.exec(rig.Pick(h.random, "RENAME TABLE %[1]s TO %[2]s", "ALTER TABLE %[1]s RENAME %[2]s", "RENAME TABLE %[1]s TO %[3]s; RENAME TABLE %[3]s TO %[2]s"), old, t.name, elsewhere)
}

func (h *history) swapTables(t *table) {
	if other := rig.Pick(h.random, h.tables...); other != t {
		h.exec("RENAME TABLE %s TO aside, %s TO %[1]s, aside TO %[2]s", t.name, other.name)
		t.name, other.name = other.name, t.name
	}
}

func (h *history) ghost(t *table) {
	h.exec("CREATE TABLE _%s_gho LIKE %[1]s", t.name)
	h.cutOver(t, h.fill(t, "_"+t.name+"_gho"), "_"+t.name+"_del")
}

func (h *history) percona(t *table) {
	_, body, _ := strings.Cut(h.source.Text("SHOW CREATE TABLE "+t.name), "(")
	h.exec("CREATE TABLE _%s_new (%s", t.name, body)
	h.cutOver(t, h.fill(t, "_"+t.name+"_new"), "_"+t.name+"_old")
}

// cutOver alters a shadow table and gives it a table's name.
func (h *history) cutOver(t, shadow *table, retired string) {
	h.renameColumn(shadow)
	h.write(shadow)
	h.exec("RENAME TABLE %s TO %s, %s TO %[1]s", t.name, retired, shadow.name)
	h.write(&table{retired, t.columns})
	h.exec("DROP TABLE %s", retired)
	t.columns = shadow.columns
}

// outsideBinlog renames something out of capture's sight. Names are all that capture then has to go
// by, so it is given the time to see each such change alone: at a start, or by the table's next row.
func (h *history) outsideBinlog(t *table) {
	if !h.p.Process.Running() {
		h.p.Start()
	}
	h.p.AwaitIdle("")
	h.p.Stop()
	h.exec("SET sql_log_bin = 0")
	rig.Pick(h.random, h.renameColumn, h.swapColumns, h.renameTable)(t)
	h.exec("SET sql_log_bin = 1")
	h.write(t)
	h.p.Start()
	h.p.Try("resync", "{db}."+t.name)
	columns := h.source.Text("SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position", t.name)
	h.p.Eventually(func() string {
		entries, err := checkpoint.File{DataDir: filepath.Join(h.p.Dir, ".binwake")}.Read(h.t.Context())
		rig.Must(h.t, err)
		state, err := entries.State()
		rig.Must(h.t, err)
		known := state.Tables[change.Name{Database: h.p.Name, Table: t.name}]
		if known == nil || known.Definition == nil || known.SkipUntil != nil || strings.Join(known.Definition.ColumnNames(), "; ") != columns {
			return "capture has not seen the change to " + t.name
		}
		return ""
	})
}

// restart stops binwake, or starts it on what it has missed.
func (h *history) restart(*table) {
	if h.p.Process.Running() {
		rig.Pick(h.random, h.p.Stop, h.p.Kill)()
	} else {
		h.p.Start()
	}
}

func (h *history) addSink(*table) {
	name := h.fresh("sink")
	h.sinks = append(h.sinks, name)
	h.p.Sinks += sinkOf(h.t, name, rig.Pick(h.random, "follow", "basic"), h.hide)
	if h.p.Process.Running() {
		h.p.Stop()
	}
	h.p.Configure()
	h.p.Start()
}
