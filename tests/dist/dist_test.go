//go:build dist

// Package dist gets binwake in the ways that docs/service.md gives, from the last commit, and copies a table with it.
package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func run(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	command.Dir = dir
	command.Env = append(os.Environ(), env...)
	command.Stderr = t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v", argv, err)
	}
	return strings.TrimSpace(string(output))
}

func clone(t *testing.T) (dir, commit string) {
	dir = t.TempDir()
	run(t, "../..", nil, "git", "clone", "--quiet", ".", dir)
	return dir, run(t, dir, nil, "git", "rev-parse", "HEAD")
}

func expectWorking(t *testing.T, binary, commit string) {
	t.Helper()
	p := rig.New(t, rig.Options{Embedded: true})
	p.UseBinary(binary)
	rig.Contains(t, p.Run("--version"), "commit "+commit[:12])
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p.Start().AwaitEqual()
}

func TestGoInstall(t *testing.T) {
	repository, commit := clone(t)
	bin := t.TempDir()
	const module = "github.com/binwake/binwake"
	// Git takes the module from the clone, and from no other host.
	env := []string{
		"GOBIN=" + bin, "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	run(t, bin, env, "go", "install", module+"/scripts/binwake@"+commit)
	expectWorking(t, filepath.Join(bin, "binwake"), commit)
}

func TestArchives(t *testing.T) {
	checkout, commit := clone(t)
	run(t, checkout, nil, "make", "dist")
	dist := filepath.Join(checkout, "dist")
	rig.Contains(t, run(t, dist, nil, "shasum", "--check", "SHA256SUMS"),
		"linux-amd64.tar.gz: OK", "linux-arm64.tar.gz: OK", "darwin-amd64.tar.gz: OK", "darwin-arm64.tar.gz: OK")
	own, err := filepath.Glob(filepath.Join(dist, "*-"+runtime.GOOS+"-"+runtime.GOARCH+".tar.gz"))
	rig.Must(t, err)
	run(t, dist, nil, "tar", "-xzf", own[0])
	expectWorking(t, filepath.Join(strings.TrimSuffix(own[0], ".tar.gz"), "binwake"), commit)
}
