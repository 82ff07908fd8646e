// Package deploy tests what goes to AWS: the template, the functions and the sample events. The
// tests under the deploy tag also run the built programs, with stand-ins for AWS on loopback.
package deploy

import (
	"flag"
	"os/exec"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

const root = "../../"

var update = flag.Bool("update", false, "write the sample events")

func TestMain(m *testing.M) { rig.Main(m) }

func TestFunctionsImportNeitherTheBinlogReaderNorTheParser(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", root+"functions/...").Output()
	rig.Must(t, err)
	rig.Contains(t, string(imports), "functions/mysql", "functions/control")
	for _, heavy := range []string{"go-mysql-org/go-mysql/replication", "pingcap/tidb"} {
		if strings.Contains(string(imports), heavy) {
			t.Errorf("a function imports %s, which slows every cold start", heavy)
		}
	}
}
