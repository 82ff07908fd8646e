package importer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
)

// drawPipeline returns a source and a sink over the tables a to c of the databases d and e.
func drawPipeline(d drawer) []File {
	some := func(prefix string) string {
		names := []string{prefix + "d.a"}
		for _, name := range []string{"d.b", "d.c", "e.a", "e.b"} {
			if d.IntN(2) == 0 {
				names = append(names, prefix+name)
			}
		}
		return strings.Join(names, ",")
	}
	source := debezium + d.pick("", "database.include.list=d,e\n", "table.include.list=d.a,d.b,d.c,e.a,e.b\n") +
		d.pick("", unwrap+"transforms=u\n") + d.pick("", "decimal.handling.mode=precise\n", "decimal.handling.mode=string\n") +
		d.pick("", "topic.creation.default.partitions=1\n", "topic.creation.default.retention.ms=604800000\n")
	sink := jdbc + "connection.url=jdbc:mysql://h/" + d.pick("d", "copy") + "\n" +
		d.pick("topics="+some("p."), "topics="+some("p."), "topics=\ntopics.regex=.*", "topics=\ntopics.regex=p[.]d[.].*") + "\n" +
		d.pick("", "table.name.format=${source.table}\n", "table.name.format=${source.db}.${source.table}\n", "table.name.format=all\n") +
		d.pick("", router("p.d.b", "other"), router("p.d.(.*)", "$1")) + d.pick("", "schema.evolution=basic\n") + d.pick("", "batch.size=10000\n")
	return []File{{"source.properties", []byte(source)}, {"sink.properties", []byte(sink)}}
}

func TestTheShortFileMeansWhatTheLongOneDoes(t *testing.T) {
	seed := uint64(time.Now().UnixNano())
	t.Logf("seed %d", seed)
	d := drawer{rand.New(rand.NewPCG(seed, 0))}
	imported := 0
	for range 60 {
		files := drawPipeline(d)
		p, _, err := convert(files)
		if err != nil {
			continue
		}
		imported++
		var spelledOut yaml.Node
		if err := spelledOut.Encode(&p.document); err != nil {
			t.Fatal(err)
		}
		long, longErr := loadResult(&spelledOut)
		result, err := Import(files)
		if err != nil || longErr != nil {
			t.Fatal(err, longErr)
		}
		short := parse(t, result)
		if was, is := destinations(long), destinations(short); !slices.Equal(was, is) {
			t.Fatalf("%s\ngives %v, and the long form %v:\n%s", files, is, was, result.YAML)
		}
		long.Sinks["s"].Tables, long.Sinks["s"].Targets = short.Sinks["s"].Tables, short.Sinks["s"].Targets
		if !long.Equal(short) {
			t.Fatalf("%s\nloses a setting:\n%s", files, result.YAML)
		}
		_, settings, found := strings.Cut(result.YAML, "\nname: ")
		if !found {
			t.Fatalf("there is no name:\n%s", result.YAML)
		}
		for _, needless := range []string{"precise", "partitions", "retention:", "basic", "batch_size", "tombstone", "'*.*': '*.*'", "d.a: d.a\n", "{}\nformat"} {
			if strings.Contains(settings, needless) {
				t.Fatalf("%s is a default:\n%s", needless, result.YAML)
			}
		}
	}
	if imported < 20 {
		t.Errorf("only %d pipelines were imported", imported)
	}
}

// destinations lists where the sink writes each table that it gets, of more than any list names.
func destinations(cfg *config.Config) (list []string) {
	for _, database := range []string{"d", "e", "D", "f"} {
		for _, table := range []string{"a", "b", "c", "A", "z"} {
			name := change.Name{Database: database, Table: table}
			if sink := cfg.Sinks["s"]; cfg.Source.Captures(name) && sink.Tables.Match(name) {
				list = append(list, name.String()+">"+sink.Target(name).String())
			}
		}
	}
	return list
}

func TestATableIsNamedOnlyWhereTheOriginalSelectsIt(t *testing.T) {
	var tables []string
	for i := range 25 {
		tables = append(tables, fmt.Sprintf("%s.table_%02d", []string{"shop", "crm"}[i%2], i))
	}
	source := debezium + "table.include.list=" + strings.Join(tables, ",")
	byName := "topics=p." + strings.Join(tables, ",p.") + "\n"
	const sameNames = "table.name.format=${source.db}.${source.table}"
	for sink, want := range map[string]int{byName: 2, byName + sameNames: 2, "topics=\ntopics.regex=p[.].*\n" + sameNames: 1} {
		result, err := run(source, jdbc+sink)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Count(result.YAML, "table_07") != want || strings.Contains(result.YAML, "targets") == strings.Contains(sink, sameNames) {
			t.Errorf("a table should be named %d times in\n%s", want, result.YAML)
		}
	}
}

func TestASinksMaskBecomesItsHide(t *testing.T) {
	for sink, want := range map[string]string{
		smt("MaskField$Value") + "transforms.x.fields=a":                               "- mask: {columns: [/a/]}",
		smt("ReplaceField$Value") + "transforms.x.exclude=a":                           "- drop: [/a/]",
		smt("ReplaceField$Value") + unwrap + "transforms=u,x\ntransforms.x.include=id": "include_columns: ['/(?-i)id/']",
	} {
		result, err := run(debezium, jdbc+sink)
		if err != nil {
			t.Fatal(err)
		}
		cfg, name := parse(t, result), change.Name{Database: "d", Table: "t"}
		if !strings.Contains(result.YAML, want) || !publishes(cfg, name, "a") || publishes(cfg.HidingOf(cfg.Sinks["s"]), name, "a") {
			t.Errorf("only the sink should lack the column a in\n%s", result.YAML)
		}
		renaming := debezium + smt("ReplaceField$Value") + unwrap + "transforms=u,x\ntransforms.x.renames=b:a"
		if result, err := run(renaming, jdbc+sink); err == nil {
			t.Errorf("the sink would get b under the name a in\n%s", result.YAML)
		}
	}
}
