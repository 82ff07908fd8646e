package drills

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// No systemd runs here, so the test does what the unit tells it to: both commands with the unit's variable, and no flag.
func TestTheManualsUnitStartsAndReloads(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/service.md")
	rig.Must(t, err)
	p := prepared(t, rig.Options{})
	here := strings.NewReplacer("/usr/local/bin/binwake", p.Process.Argv[0], "/etc/binwake/binwake.yaml", p.ConfigFile())
	setting := func(key string) []string {
		return strings.Fields(here.Replace(string(regexp.MustCompile(`(?m)^` + key + `=(.*)$`).FindSubmatch(page)[1])))
	}
	p.Process.Argv, p.Process.Env = setting("ExecStart"), setting("Environment")
	p.Start().AwaitEqual()
	p.SinkYAML = "batch_size: 5"
	p.Configure()
	rig.Must(t, server.Run(t.Context(), append(append([]string{"env"}, setting("Environment")...), setting("ExecReload")...)...))
	p.AwaitLog("changed=[sinks.copy.batch_size]")
	p.Stop()
}
