// Package privacy plants a marker in what is hidden, and looks for it wherever binwake writes.
package privacy

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// Every hidden value holds secret, and every other public. Both are in lower case, which LOWER keeps.
const (
	secret = "s3cret"
	public = "publ1c"
)

// sink is the YAML of a sink that has a database of its own on the target. More settings may follow its evolution.
func sink(t *testing.T, name, evolution string) string {
	return fmt.Sprintf("%s: {type: mysql, url: %q, schema_evolution: %s, targets: {'{db}.*': '{db}_%[1]s.*'}}\n", name, rig.Target(t).URL("root"), evolution)
}

// contents returns every value in a sink's tables, and in the records that the target keeps for later.
func contents(t *testing.T, p *rig.Pipeline, sink string) string {
	t.Helper()
	db, database := rig.Use(t, rig.Target(t), "mysql"), p.Name+"_"+sink
	parked := db.Text("SELECT p.* FROM _binwake.parked p JOIN _binwake.routes r USING (id) WHERE r.target LIKE ?", database+".%")
	if strings.HasPrefix(parked, "Error") {
		t.Fatal(parked)
	}
	all := []string{parked}
	for table := range strings.SplitSeq(db.Text("SELECT table_name FROM information_schema.tables WHERE table_schema = ?", database), "; ") {
		if table != "" {
			all = append(all, table+": "+db.Text("SELECT * FROM "+database+"."+table))
		}
	}
	return strings.Join(all, "\n")
}

// records returns every record of every topic, the dead letters too. They are compressed on disk.
func records(t *testing.T, p *rig.Pipeline) string {
	t.Helper()
	admin := kadm.NewClient(p.EmbeddedClient())
	ends, err := admin.ListEndOffsets(t.Context())
	rig.Must(t, err)
	var all strings.Builder
	ends.Each(func(end kadm.ListedOffset) {
		from := map[string]map[int32]kgo.Offset{end.Topic: {end.Partition: kgo.NewOffset().AtStart()}}
		client := p.EmbeddedClient(kgo.ConsumePartitions(from))
		defer client.Close()
		for next := int64(0); next < end.Offset; {
			fetches := client.PollFetches(t.Context())
			rig.Must(t, fetches.Err())
			for record := range fetches.RecordsAll() {
				fmt.Fprintf(&all, "%s %s %s %s\n", record.Topic, record.Key, record.Value, record.Headers)
				next = record.Offset + 1
			}
		}
	})
	return all.String()
}

// files returns all that the data directory holds.
func files(t *testing.T, p *rig.Pipeline) string {
	t.Helper()
	var all bytes.Buffer
	rig.Must(t, filepath.WalkDir(filepath.Join(p.Dir, ".binwake"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			all.Write(data)
		}
		return err
	}))
	return all.String()
}

// lacks fails the test if a text holds a marker, and shows the line.
func lacks(t *testing.T, place, text, marker string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.Contains(line, marker) {
			t.Errorf("%s has a hidden value: %.600s", place, line)
			return
		}
	}
}

// keptSecret stops a pipeline, and fails the test if the secret is anywhere that it has written.
func keptSecret(t *testing.T, p *rig.Pipeline, sinks ...string) {
	t.Helper()
	p.AwaitIdle("")
	topics := records(t, p)
	rig.Contains(t, topics, public)
	lacks(t, "a topic", topics, secret)
	lacks(t, "status", p.Try("status", "--json").Stdout, secret)
	p.Stop()
	for _, name := range sinks {
		rows := contents(t, p, name)
		rig.Contains(t, rows, public)
		lacks(t, "sink "+name, rows, secret)
	}
	lacks(t, "the log", p.Log(), secret)
	state := files(t, p)
	rig.Contains(t, state, `"lineage:`)
	lacks(t, "the data directory", state, secret)
}
