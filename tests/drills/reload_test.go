package drills

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestAReloadChangesARunningPipeline(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{Target: rig.Target(t), Tables: `["{db}.t"]`, Sinks: mysqlSink(t, "copy", "")})
	p.From.Exec("CREATE TABLE u (id INT PRIMARY KEY, email VARCHAR(40)); INSERT INTO u VALUES (1, 'a@example.com')")
	p.Start().To.Await(allRows, "1 a; 2 b; 3 c")
	rig.Contains(t, p.Run("reload"), "has this configuration already")

	t.Log("a dry run says what is read, and changes nothing")
	p.Tables = `["{db}.*"]`
	p.Sinks += mysqlSink(t, "qa", `targets: {"{db}.*": "{db}_qa.*"}`)
	p.Configure()
	dry := p.Run("reload", "--dry-run")
	rig.Contains(t, dry, "source.tables", "sink qa starts", p.Name+".u is read from the source: the first snapshot",
		p.Name+".t in qa is filled from the topic")
	if strings.Contains(dry, p.Name+".t is read") || strings.Contains(dry, "sink copy") || strings.Count(p.Log(), "following the") != 1 {
		t.Errorf("the dry run touches more than it should:\n%s", dry)
	}

	t.Log("a table and a sink are added")
	rig.Contains(t, p.Run("reload"), "Reloaded.")
	qa := rig.Use(t, p.Target, p.Name+"_qa")
	qa.Await("SELECT * FROM u", "1 a@example.com")
	qa.Await(allRows, "1 a; 2 b; 3 c")

	if resyncs := p.AwaitHealthy().Tables[0].Resyncs; resyncs != 0 {
		t.Errorf("the table that nothing touched was read %d more times", resyncs)
	}

	t.Log("a misspelt mask, a wrong password, a broken file and another format are refused")
	good := p.Options
	for want, spoil := range map[string]func(){
		"emial":          func() { p.YAML += "\n" + `tables: {"{db}.u": {transforms: [{mask: {columns: [emial]}}]}}` },
		"Error 1045":     func() { p.Sinks = strings.Replace(p.Sinks, "root@", "root:wrong@", 1) },
		"is not a":       func() { p.YAML += "\nstal_limit: 1m" },
		"cannot change":  func() { p.Name += "x" },
		"another format": func() { p.YAML += "\nformat: maxwell" }, // only capture finds this one
	} {
		name := p.Name
		spoil()
		p.Configure()
		result := p.Try("reload")
		if result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("the refusal lacks %q: %+v", want, result)
		}
		p.Options, p.Name = good, name
	}
	p.Configure()
	p.From.Exec("INSERT INTO u VALUES (2, 'b@example.com')")
	qa.Await("SELECT * FROM u ORDER BY id", "1 a@example.com; 2 b@example.com")

	t.Log("SIGHUP outlasts a broken file, and takes a mask")
	rig.Must(t, os.WriteFile(p.ConfigFile(), []byte("name: ["), 0o600))
	rig.Must(t, syscall.Kill(p.Process.PID(), syscall.SIGHUP))
	p.AwaitLog("save it as UTF-8")
	p.YAML += "\n" + `tables: {"{db}.u": {transforms: [{mask: {columns: [email], value: x}}]}}`
	p.Configure()
	rig.Contains(t, p.Run("reload", "--dry-run"), p.Name+".u is read from the source: its transforms changed")
	rig.Must(t, syscall.Kill(p.Process.PID(), syscall.SIGHUP))
	qa.Await("SELECT * FROM u ORDER BY id", "1 x; 2 x")

	t.Log("one sink begins to hide a column")
	p.Sinks = strings.Replace(p.Sinks, `_qa.*"}`, `_qa.*"}, hide: {"{db}.t": {exclude_columns: [v]}}`, 1)
	p.Configure()
	rig.Contains(t, p.Run("reload"), p.Name+".t in qa is read from the source", "Reloaded.")
	qa.Await(allRows, "1; 2; 3")

	t.Log("a sink is taken out")
	p.Sinks = mysqlSink(t, "copy", "")
	p.Configure()
	rig.Contains(t, p.Run("reload"), "sink qa stops", "no table is read")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.To.Await(allRows, "2 b; 3 c")
	p.AwaitHealthy()
	qa.Expect(allRows, "1; 2; 3")
	p.Run("verify")
}

// It sets a variable for the commands, and so does not run beside the others.
func TestAReloadTakesPasswordsFromTheCommandsEnvironment(t *testing.T) {
	user := rig.Unique("u")
	source, target := rig.Source(t), rig.Target(t)
	p := prepared(t, rig.Options{
		Source: source, Target: target, Sinks: fmt.Sprintf("copy: {type: mysql, url: %q}", target.URL(user+":${ROTATED}")),
		// This holds a table, which must not stand in the way.
		YAML: rig.NoAudit + "\n" + `tables: {"{db}.held*": {transforms: [{filter: absent > 1}]}}`,
	})
	p.From.Exec("CREATE TABLE held LIKE t")
	text, err := os.ReadFile(p.ConfigFile())
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(p.ConfigFile(), []byte(strings.Replace(string(text), rig.CaptureLogin, user+":${ROTATED}", 1)), 0o600))
	admins := []*rig.DB{rig.Use(t, source, "mysql"), rig.Use(t, target, "mysql")}
	for _, admin := range admins {
		admin.Session().Exec(fmt.Sprintf("SET sql_log_bin = 0; CREATE USER %[1]s IDENTIFIED BY 'first'; GRANT ALL ON *.* TO %[1]s", user))
	}
	t.Setenv("ROTATED", "first")
	p.Start().To.Await(allRows, "1 a; 2 b; 3 c")

	for _, admin := range admins {
		admin.Session().Exec(fmt.Sprintf("SET sql_log_bin = 0; ALTER USER %s IDENTIFIED BY 'sec@nd'", user))
		for id := range strings.SplitSeq(admin.Text("SELECT id FROM information_schema.processlist WHERE user = ?", user), "; ") {
			_, _ = admin.Pool().Exec("KILL " + id) // it may have ended by itself
		}
	}
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.AwaitLog("Error 1045")
	t.Setenv("ROTATED", "sec@nd")
	rig.Contains(t, p.Run("reload"), "changed: sinks.copy.url, source.url\n", "sink copy restarts")
	p.To.Await(allRows, "2 b; 3 c")
	p.From.Exec("DROP TABLE held")
	p.AwaitHealthy()
	if strings.Contains(p.Log(), "sec@nd") || strings.Contains(p.Log(), "sec%40nd") {
		t.Error("the log shows the password")
	}
	p.Kill()
	rig.Contains(t, p.Try("reload").Stderr, "no binwake run")
}
