//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

var refusedRequest = regexp.MustCompile(`level=ERROR .*has format 99.*upgrade binwake`)

func TestANewerRequestIsLoggedAsAnError(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, rig.Options{}, stores.MySQL)
	p.upgrade()
	client := p.EmbeddedClient()
	request := &kgo.Record{Topic: "_binwake." + p.Name + ".control", Value: []byte(`{"format":99,"resync":{}}`)}
	rig.Must(t, client.ProduceSync(t.Context(), request).FirstErr())
	p.Eventually(func() string {
		if count := len(refusedRequest.FindAllString(p.Log(), -1)); count != 2 {
			return fmt.Sprintf("the log has %d errors, want one from capture and one from the sink", count)
		}
		return ""
	})
}

func TestANewerDataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, rig.Options{}, stores.MySQL)
	p.upgrade()
	p.Stop()
	rig.Must(t, os.WriteFile(filepath.Join(p.Dir, ".binwake", "format"), []byte("99\n"), 0o600))
	for _, command := range []string{"run", "status"} {
		result := p.Try(command)
		expect(t, "the exit code of "+command, result.Code, 1)
		rig.Contains(t, result.Stdout+result.Stderr, "has format 99", "upgrade binwake")
	}
}
