package e2e

import (
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestVerifyComparesWhatIsPublished(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{YAML: `tables:
  {db}.t:
    transforms:
      - mask: {columns: [ssn], value: xxx}
      - filter: id != 3
      - rename: {id: code}`})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, ssn VARCHAR(9)); INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, 'three')")
	p.Start().AwaitHealthy()
	expectDrift(t, p, 0, "")

	// The target now has the source's own rows, which is just what it must not have.
	p.To.Exec("UPDATE t SET ssn = IF(code = 1, 'one', 'two'); INSERT INTO t VALUES (3, 'three')")
	expectDrift(t, p, 0, "t changed [1] [ssn]; t changed [2] [ssn]; t extra [3] []", "--repair")
	p.To.Expect("SELECT code, ssn FROM t ORDER BY code", "1 xxx; 2 xxx")
}
