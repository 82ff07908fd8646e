package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// columnType is a random type, and a way to make random values for it. A lax session stores
// whatever is near them, which is as good.
type columnType struct {
	sql   string
	value func() string
}

type generator struct {
	*rand.Rand
	charsets, collations []string
}

func newGenerator(t *testing.T, db *rig.DB) generator {
	return generator{
		Rand:       rig.Random(t),
		charsets:   strings.Split(db.Text("SELECT character_set_name FROM information_schema.character_sets ORDER BY 1"), "; "),
		collations: strings.Split(db.Text("SELECT collation_name FROM information_schema.collations ORDER BY 1"), "; "),
	}
}

func (g generator) pick(choices ...string) string { return rig.Pick(g.Rand, choices...) }

func (g generator) digits(n int) string {
	digits := make([]byte, n)
	for i := range digits {
		digits[i] = "00990123456789"[g.IntN(14)]
	}
	return string(digits)
}

func (g generator) hex(n int) string {
	data := make([]byte, g.IntN(n+1))
	for i := range data {
		data[i] = rig.Pick(g.Rand, 0, ' ', '\\', '\'', byte(g.IntN(256)), byte(128+g.IntN(128)), byte(128+g.IntN(128)))
	}
	return fmt.Sprintf("X'%x'", data)
}

func (g generator) text(n int) string {
	var text []rune
	for range g.IntN(n + 1) {
		block := rig.Pick(g.Rand, 0, 0, 0x80, 0x100, 0x380, 0x400, 0x2000, 0x3040, 0x4E00, 0xAC00, 0xFF00, 0x1F600)
		text = append(text, rune(block+g.IntN(0x80)))
	}
	return fmt.Sprintf("CONVERT(X'%x' USING utf8mb4)", string(text))
}

func (g generator) json(depth int) string {
	switch n := g.IntN(9); {
	case n == 0 && depth < 3:
		return fmt.Sprintf("JSON_ARRAY(%s, %s)", g.json(depth+1), g.json(depth+1))
	case n <= 2 && depth < 3 || depth == 0:
		return fmt.Sprintf("JSON_OBJECT(CONCAT('k', HEX(%s), '<&>'), %s, 'b', %s)", g.text(1), g.json(depth+1), g.json(depth+1))
	case n <= 4:
		return g.text(6)
	case n <= 6:
		return g.jsonNumber()
	case n == 7:
		return g.pick("DATE '2024-02-29'", "TIME '-838:59:58.5'", "TIMESTAMP '1000-01-01 00:00:00.000001'", g.hex(6), g.hex(130), "CONCAT('base64:type15:', REPEAT('QUJD', 30))")
	}
	return g.pick("NULL", "TRUE", "-9223372036854775808", "18446744073709551615", "0.25e0", "-1.5e-7", "1e100", "'a, b: \\\\u003c\"'")
}

// jsonNumber is a DECIMAL, an integer or a double, most of which the server's JSON parser would change.
func (g generator) jsonNumber() string {
	return g.pick("", "-") + g.pick(
		g.digits(1+g.IntN(3))+"."+g.digits(1+g.IntN(3)),
		g.digits(1+g.IntN(35))+"."+g.digits(1+g.IntN(30)),
		g.digits(1+g.IntN(65)),
		fmt.Sprintf("%se%d", g.digits(1+g.IntN(17)), g.IntN(40)-30),
		strconv.FormatFloat(g.Float64(), 'e', -1, 64),
		strconv.FormatFloat(math.Ldexp(g.Float64(), g.IntN(2090)-1070), 'e', -1, 64),
	)
}

func (g generator) columnType() columnType {
	scale := g.IntN(7)
	date := func() string {
		return g.pick("0000-00-00", "1000-01-01", "9999-12-31", "1969-12-31", "2024-00-00", "2023-02-31", "0001-01-01", "0000-01-01", fmt.Sprintf("%d-%d-%d", 1000+g.IntN(3000), 1+g.IntN(12), 1+g.IntN(28)))
	}
	clock := func(hours int) string {
		return fmt.Sprintf("%02d:%02d:%02d.%s", rig.Pick(g.Rand, 0, g.IntN(hours)), rig.Pick(g.Rand, 0, g.IntN(60)), rig.Pick(g.Rand, 0, g.IntN(59)), g.digits(scale)+"0")
	}
	switch g.IntN(16) {
	case 0, 1:
		return columnType{g.pick("TINYINT", "TINYINT(1)", "SMALLINT", "MEDIUMINT", "INT", "INT(7)", "BIGINT") + g.pick("", " UNSIGNED", " ZEROFILL"),
			func() string { return g.pick("", "-") + g.digits(1+g.IntN(21)) }}
	case 2:
		precision := 1 + g.IntN(65)
		scale := g.IntN(min(precision, 30) + 1)
		return columnType{fmt.Sprintf("DECIMAL(%d,%d)%s", precision, scale, g.pick("", "", " ZEROFILL")),
			func() string {
				return "'" + g.pick("", "-") + "0" + g.digits(g.IntN(precision-scale+1)) + "." + g.digits(scale) + "'"
			}}
	case 3:
		return columnType{g.pick("FLOAT", "DOUBLE", "FLOAT(9,3)", "DOUBLE(20,6)", "FLOAT(30)"), func() string {
			f := rig.Pick(g.Rand, g.NormFloat64(), math.MaxFloat32, math.MaxFloat64, 5e-324, 0, math.Ldexp(g.NormFloat64(), g.IntN(280)-150))
			return strconv.FormatFloat(f, 'e', -1, 64)
		}}
	case 4:
		bits := 1 + g.IntN(64)
		return columnType{fmt.Sprintf("BIT(%d)", bits), func() string { return fmt.Sprint(g.Uint64() >> (64 - bits)) }}
	case 5:
		return rig.Pick(g.Rand, columnType{"DATE", func() string { return "'" + date() + "'" }},
			columnType{"YEAR", func() string { return g.pick("0", "1901", "2155", "2000") }})
	case 6:
		return columnType{fmt.Sprintf("DATETIME(%d)", scale), func() string { return "'" + date() + " " + clock(24) + "'" }}
	case 7:
		return columnType{fmt.Sprintf("TIMESTAMP(%d)", scale), func() string {
			return g.pick("0", "'1970-01-01 00:00:01'", fmt.Sprintf("FROM_UNIXTIME(%d.%s0)", 1+g.IntN(math.MaxInt32-1), g.digits(scale)))
		}}
	case 8:
		return columnType{fmt.Sprintf("TIME(%d)", scale), func() string { return "'" + g.pick("", "-") + clock(839) + "'" }}
	case 9:
		return columnType{g.pick("BINARY(6)", "VARBINARY(6)", "VARBINARY(300)", "TINYBLOB", "BLOB", "LONGBLOB"), func() string { return g.hex(6) }}
	case 10:
		members := make([]string, rig.Pick(g.Rand, 2, 9, 64))
		for i := range members {
			members[i] = fmt.Sprintf("'%d%s'", len(members)-i, g.pick("", "é", "''", " x"))
		}
		return rig.Pick(g.Rand,
			columnType{"ENUM(" + strings.Join(members, ",") + ")", func() string { return fmt.Sprint(g.IntN(len(members) + 1)) }},
			columnType{"SET(" + strings.Join(members, ",") + ")", func() string { return fmt.Sprint(g.Uint64() >> (64 - len(members))) }})
	case 11:
		return rig.Pick(g.Rand, columnType{"JSON", func() string { return g.json(0) }},
			columnType{"GEOMETRY", func() string { return fmt.Sprintf("POINT(%g, %g)", g.NormFloat64(), g.NormFloat64()) }})
	}
	charset := g.pick(g.charsets...)
	return columnType{g.pick("CHAR(8)", "CHAR(200)", "VARCHAR(8)", "VARCHAR(300)", "TINYTEXT", "MEDIUMTEXT") + " CHARACTER SET `" + charset + "`",
		func() string { return g.pick(g.text(6), g.hex(8)) }}
}

var afterImage = regexp.MustCompile(`"op":"([rc])","before":null,"after":\{"id":(\d+),(.*)\},"source"`)

func TestRandomValuesReadTheSameBothWays(t *testing.T) {
	t.Parallel()
	const rows = 25
	p := rig.New(t, rig.Options{})
	g, session := newGenerator(t, p.From), p.From.Session()
	session.Exec("SET sql_mode = 'ALLOW_INVALID_DATES'")
	tables := make([]string, rig.Count(t, "BINWAKE_RUNS", 12))
	for i := range tables {
		types, columns, names := make([]columnType, 14), "id INT PRIMARY KEY", ""
		for c := range types {
			types[c] = g.columnType()
			columns, names = columns+fmt.Sprintf(", c%d %s NULL", c, types[c].sql), names+fmt.Sprint(", c", c)
		}
		session.Exec(fmt.Sprintf("CREATE TABLE t%d (%s)", i, columns))
		for id := range rows {
			values := fmt.Sprint(id)
			for _, column := range types {
				values += ", " + g.pick(column.value(), column.value(), column.value(), column.value(), "NULL")
			}
			session.Exec(fmt.Sprintf("INSERT IGNORE INTO t%d VALUES (%s)", i, values))
		}
		tables[i] = names
	}
	p.Start().AwaitEqual()
	for i, names := range tables {
		session.Exec(fmt.Sprintf("INSERT IGNORE INTO t%d SELECT id + %d%s FROM t%[1]d", i, rows, names))
	}
	status := p.AwaitEqual()
	for i := range tables {
		images := map[string]string{}
		for _, match := range afterImage.FindAllStringSubmatch(p.Run("tail", fmt.Sprintf("{db}.t%d", i), "--from-beginning", "--max", fmt.Sprint(3+2*rows)), -1) {
			images[match[1]+match[2]] = match[3]
		}
		for id := range rows {
			if read, streamed := images[fmt.Sprint("r", id)], images[fmt.Sprint("c", id+rows)]; read != streamed || read == "" {
				t.Fatalf("the snapshot has\n%s\nand the stream\n%s\nin %s", read, streamed, p.From.Text(fmt.Sprint("SHOW CREATE TABLE t", i)))
			}
		}
		if status.Tables[i].Resyncs > 0 {
			t.Errorf("%+v", status.Tables[i])
		}
	}
}

func TestRandomDocumentsPrintTheSame(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{YAML: rig.NoAudit})
	g := newGenerator(t, p.From)
	p.From.Exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, doc JSON)")
	insert := func() {
		for range 50 * rig.Count(t, "BINWAKE_RUNS", 12) {
			p.From.Exec(fmt.Sprintf("INSERT INTO t (doc) VALUES (JSON_ARRAY(%s)), (%s)", g.jsonNumber(), g.json(0)))
		}
	}
	insert()
	p.Start().AwaitEqual()
	insert()
	p.AwaitEqual()
}

func TestWhatNoStatementCanWriteIsReported(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{YAML: rig.NoAudit})
	if p.Source.MariaDB || p.Source.Version < 80000 {
		t.Skip("this server does not leave such values")
	}
	p.From.Exec(`CREATE TABLE rounded (id INT PRIMARY KEY, f FLOAT); INSERT INTO rounded VALUES (1, 0.12345); ALTER TABLE rounded MODIFY f FLOAT(9,3);
		CREATE TABLE garbled (id INT PRIMARY KEY, e ENUM('aé', 'b')) CHARSET latin1; INSERT INTO garbled VALUES (1, 1);
		ALTER TABLE garbled CONVERT TO CHARACTER SET utf8mb4`)
	p.Start().AwaitKind(problem.DeadLetters)
	rig.Contains(t, p.Run("dlq", "list"), "more digits than")
	p.AwaitKind(problem.TableUnreadable, "a label of column e")
	p.From.Exec("DROP TABLE rounded; ALTER TABLE garbled MODIFY e VARBINARY(9); UPDATE garbled SET e = 'aé'; ALTER TABLE garbled MODIFY e ENUM('aé', 'b')")
	p.To.Await("SELECT e FROM garbled", "aé")
}

func TestALabelThatBecomesAQuestionMarkIsAddedUnderBasic(t *testing.T) {
	t.Parallel()
	for name, alter := range map[string]string{
		"modified":    "ALTER TABLE t MODIFY e ENUM('z', 'x?') CHARSET latin1",
		"added again": "ALTER TABLE t DROP e; ALTER TABLE t ADD e ENUM('z', 'x?') CHARSET latin1",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Evolution: "basic", YAML: rig.NoAudit})
			p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, e ENUM('z', 'x🙂')) COLLATE utf8mb4_bin; INSERT INTO t VALUES (1, 2)")
			p.Start().AwaitRows("SELECT e FROM t", "x🙂")
			p.From.Exec("SET sql_mode = ''; " + alter + "; UPDATE t SET e = 2")
			p.AwaitRows("SELECT e FROM t", "x?")
		})
	}
}

func TestATargetOfAnotherTypeGetsTheSourcesValueOrIsReported(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "basic", YAML: rig.NoAudit})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, f FLOAT(9,3), e CHAR(9)); INSERT INTO t VALUES (1, 999999.999, NULL)")
	p.To.Create("CREATE TABLE t (id INT PRIMARY KEY, f DOUBLE, e CHAR(9)) CHARSET utf8mb4")
	p.Start().AwaitRows("SELECT CAST(f AS DECIMAL(10,3)) FROM t", "1000000.000")
	p.From.Exec("ALTER TABLE t MODIFY e ENUM(0xFF, 0xFE) CHARSET binary")
	p.AwaitKind(problem.NarrowColumn, "column e")
}

func TestLabelsThatTheCatalogShowsAlikeAreLearnedOneByOne(t *testing.T) {
	t.Parallel()
	for _, evolution := range []string{"basic", "follow"} {
		t.Run(evolution, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Evolution: evolution, YAML: rig.NoAudit})
			p.From.Exec(`CREATE TABLE t (id INT PRIMARY KEY, e ENUM('🙂', '🙁', '🤔', 'x🙂', 'z')) COLLATE utf8mb4_bin; INSERT INTO t VALUES (1, 1)`)
			p.Start().AwaitRows("SELECT e FROM t", "🙂")
			p.From.Exec("ALTER TABLE t ADD v INT; UPDATE t SET e = 'z', v = 1")
			p.AwaitRows("SELECT e, v FROM t", "z 1")
			p.From.Exec("UPDATE t SET e = 4")
			p.AwaitRows("SELECT e FROM t", "x🙂")
		})
	}
}
