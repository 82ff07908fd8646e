package e2e

import (
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/tests/rig"
)

func TestRowsAndActionsNeedTheSecret(t *testing.T) {
	t.Parallel()
	const value = "ann@example.com"
	p := rig.New(t, rig.Options{Embedded: true})
	p.From.Exec("CREATE TABLE t (email VARCHAR(40) PRIMARY KEY); INSERT INTO t VALUES ('bob')")
	p.Start().AwaitEqual()
	p.To.Exec("ALTER TABLE t ADD CHECK (email NOT LIKE '%@%')")
	p.From.Exec("INSERT INTO t VALUES (?)", value)
	p.AwaitProblem("dead-letter")
	secret := p.DataFile("secret")

	p.Eventually(func() string {
		if !strings.Contains(ask(t, p, "GET", "/connectors/copy/status", ""), "FAILED") {
			return "the sink's task has not failed"
		}
		return ""
	})
	for _, path := range []string{"/", "/healthz", "/readyz", "/metrics", "/connectors?expand=status", "/connectors/copy/status"} {
		if answer := ask(t, p, "GET", path, ""); !strings.HasPrefix(answer, "200") || strings.Contains(answer, value) {
			t.Errorf("%s gives %s", path, answer)
		}
	}
	for _, route := range []struct{ method, path, body, want string }{
		{"GET", "/status", "", `"dead_letters":1`},
		{"GET", "/api/overview", "", `"dead_letters":1`},
		{"GET", "/api/tables", "", `"dead_letters":1`},
		{"GET", "/api/records?table=" + p.Name + ".t", "", value},
		{"GET", "/api/dead-letters", "", value},
		{"POST", "/api/jobs", `{"action":"verify","table":"{db}.t"}`, `"state":"running"`},
		{"POST", "/api/jobs", `{"action":"retry all"}`, `"state":"running"`},
		{"POST", "/api/jobs", `{"action":"resync","table":"{db}.t"}`, `"state":"running"`},
	} {
		with := func(headers ...string) string {
			return ask(t, p, route.method, route.path, route.body, append(headers, "Content-Type", "application/json")...)
		}
		rig.Contains(t, with(), "401 Unauthorized", "data_dir/secret")
		rig.Contains(t, with(bearer(strings.ToLower(secret))...), "401 Unauthorized")
		rig.Contains(t, with(bearer(secret)...), "200 OK", route.want)
	}
	if log := p.Log(); strings.Contains(log, secret) || strings.Contains(log, "#key=") {
		t.Errorf("the log has a way in:\n%s", log)
	}

	p.Eventually(func() string {
		// Capture writes its state again every few seconds.
		rig.Must(t, os.WriteFile(filepath.Join(p.Dir, ".binwake", "state.json"), []byte(value), 0o600))
		answer := ask(t, p, "GET", "/metrics", "")
		if !strings.HasPrefix(answer, "503") {
			return "the metrics are still served"
		}
		rig.Contains(t, answer, "the status cannot be read; run binwake status")
		return ""
	})
}

func TestTheLinkOnATerminalLogsIn(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	page, key, _ := strings.Cut(p.StartOnTerminal(), "#key=")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, page+"status", nil)
	rig.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	rig.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || key == p.DataFile("secret") || p.Log() != "" {
		t.Errorf("the key %s gives %s, and standard output has %q", key, response.Status, p.Log())
	}
}

func TestFilesAreClosedInAFolderThatHoldsOthers(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, YAML: "data_dir: .\nlarge_records: {location: values}"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT); INSERT INTO t VALUES (1, REPEAT('x', 1000000))")
	p.Start().AwaitEqual()
	p.Stop()
	walk := func(visit func(path string, mode fs.FileMode)) {
		rig.Must(t, filepath.Walk(p.Dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				visit(path, info.Mode())
			}
			return err
		}))
	}
	walk(func(path string, _ fs.FileMode) { rig.Must(t, os.Chmod(path, 0o755)) })

	p.Start().AwaitLog("the secret was open to other users")
	p.From.Exec("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)")
	p.AwaitEqual()
	p.Stop()
	walk(func(path string, mode fs.FileMode) {
		if open, theirs := mode&0o077 != 0, path == p.Dir || path == p.ConfigFile(); open != theirs {
			t.Errorf("%s has mode %v", path, mode)
		}
	})
}

// It does not run in parallel, as another test's pipeline could hold the port and then let it go.
func TestAFreePortServesWhenTheDefaultOneIsTaken(t *testing.T) {
	// An error means that it is taken already.
	if taken, err := net.Listen("tcp", config.DefaultHTTPAddress); err == nil {
		defer taken.Close()
	}
	p := rig.New(t, rig.Options{YAML: "http: {}"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p.Start().AwaitEqual()
	if url := p.PageURL(); strings.HasSuffix(url, config.DefaultHTTPAddress) {
		t.Errorf("the page is said to be at %s", url)
	}
}
