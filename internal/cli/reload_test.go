package cli

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/local"
)

func TestAPlanRulesOutReadsOnlyIfTheCheckpointStillHolds(t *testing.T) {
	for changed, want := range map[string]bool{
		"stall_limit": true, "source.url": false, "source.publication": false, "source.slot.name": false, "kafka.brokers": false,
	} {
		var out strings.Builder
		new(reloadCommand).printPlan(&out, &local.Plan{Changed: config.Changes{changed}})
		if strings.Contains(out.String(), "no table is read") != want {
			t.Errorf("a change of %s prints:\n%s", changed, &out)
		}
	}
}
