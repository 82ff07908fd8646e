package migrate

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var samples = [][]string{{"source.json", "sink.properties"}, {"search.properties"}, {"maxwell.properties"}, {"maxwell.sh"}, {"instance.properties"}}

func load(t testing.TB, names []string, save func(string) string) (files []File) {
	for _, name := range names {
		text, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, File{name, []byte(save(string(text)))})
	}
	return files
}

func TestSamplesImportHoweverTheyAreSaved(t *testing.T) {
	asIs := func(text string) string { return text }
	onWindows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, names := range samples {
		for _, save := range []func(string) string{asIs, onWindows} {
			result, err := Import(load(t, names, save))
			if err != nil || result.Problem != "" || strings.Contains(result.YAML, "hush") {
				t.Fatalf("%s: %v, %+v", names, err, result)
			}
			golden := "testdata/" + names[0] + ".yaml"
			if *update {
				_ = os.WriteFile(golden, []byte(result.YAML), 0o644)
			}
			if want, _ := os.ReadFile(golden); result.YAML != string(want) {
				t.Errorf("%s gives:\n%s", names, result.YAML)
			}
		}
	}
}

func TestWhatCouldPublishTooMuchIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"user=a\nfilter=exclude: shop./log_\\\\d+/":              "cannot be written with *",
		"user=a\nfilter=exclude: shop.*, include: shop.users":    "an exclusion always wins",
		"user=a\nfilter=exclude shop.*":                          "filter is not a list",
		"user=a\nexclude_columns=pass.*":                         "not a column's name",
		"{\n\"connector.class\": \"x\" # a note\n}":              "line 2 is not JSON",
		"connector.class=io.debezium.connector.x.OtherConnector": "is not Debezium's MySQL source",
	} {
		if _, err := Import([]File{{"f", []byte(text)}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestASinkKeepsTheRowsWhoseDeletesTheSourceDropped(t *testing.T) {
	source := "connector.class=io.debezium.connector.mysql.MySqlConnector\ntopic.prefix=p\ndatabase.hostname=h\ndatabase.user=u\ntable.include.list=d.t\n" +
		"transforms=u\ntransforms.u.type=io.debezium.transforms.ExtractNewRecordState\ntransforms.u.delete.tombstone.handling.mode="
	sink := "connector.class=io.debezium.connector.jdbc.JdbcSinkConnector\nconnection.url=jdbc:mysql://h/d?user=u\ntopics=p.d.t\ndelete.enabled=true"
	for mode, want := range map[string]string{"drop": "deletes: ignore", "rewrite": "deletes: soft"} {
		result, err := Import([]File{{"source", []byte(source + mode)}, {"sink", []byte(sink)}})
		if err != nil || result.Problem != "" || !strings.Contains(result.YAML, want) {
			t.Errorf("%s: want %s, got %v, %+v", mode, want, err, result)
		}
	}
}

func TestAMaxwellWhosePositionIsOnAnotherServerNeedsEditing(t *testing.T) {
	result, err := Import([]File{{"f", []byte("user=a\nhost=own\nreplication_host=source")}})
	if err != nil || !strings.Contains(result.Problem, "source.start.position") {
		t.Errorf("got %v, %+v", err, result)
	}
}

func FuzzImport(f *testing.F) {
	for _, names := range samples {
		f.Add(load(f, names, strings.TrimSpace)[0].Text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if result, err := Import([]File{{"f", text}}); err == nil && result.YAML == "" {
			t.Error("there is neither a result nor an error")
		}
	})
}
