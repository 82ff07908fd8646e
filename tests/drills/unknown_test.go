package drills

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

func TestLagIsUnknownWhileTheTargetIsDown(t *testing.T) {
	t.Parallel()
	port, err := server.FreePort()
	rig.Must(t, err)
	address := server.Loopback(port)
	p := copying(t, rig.Options{Target: rig.Own(t, rig.StartTarget), YAML: fmt.Sprintf("http: {address: %q}", address)})
	awaitGauges := func(value string) {
		t.Helper()
		p.Eventually(func() string {
			response, err := http.Get("http://" + address + "/metrics")
			if err != nil {
				return err.Error()
			}
			defer response.Body.Close()
			text, _ := io.ReadAll(response.Body)
			for _, unit := range []string{"records", "seconds"} {
				line := fmt.Sprintf("binwake_sink_lag_%s{sink=\"copy\",table=\"%s.t\"} %s\n", unit, p.Name, value)
				if !strings.Contains(string(text), line) {
					return "the metrics lack " + line + string(text)
				}
			}
			return ""
		})
	}
	awaitGauges("0")

	rig.Must(t, p.Target.Kill(t.Context()))
	p.AwaitKind(problem.TargetUnreachable)
	if sink := p.Status().Tables[0].Sinks[0]; sink.LagRecords != nil || sink.LagSeconds != nil || sink.State != control.Failing {
		t.Errorf("status has %+v", sink)
	}
	rig.Contains(t, p.Try("status").Stdout, "unknown")
	awaitGauges("NaN")
}

func TestVerifyDoesNotCallEqualWhatItSkipped(t *testing.T) {
	for name, c := range map[string]struct{ settings, table string }{
		"no key":          {"", "CREATE TABLE skipped (v INT)"},
		"skipped updates": {"skip_operations: [update]", "CREATE TABLE skipped (id INT PRIMARY KEY)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := prepared(t, rig.Options{SinkYAML: c.settings})
			p.From.Exec(c.table)
			p.Start().To.Await(allRows, "1 a; 2 b; 3 c")
			p.To.Await("SELECT COUNT(*) FROM skipped", "0")
			result := p.Try("verify", "--json")
			if decode[struct{ Equal bool }](t, result.Stdout).Equal || result.Code != 1 {
				t.Errorf("verify gives %+v", result)
			}
			rig.Contains(t, p.Try("verify", "{db}.skipped").Stdout, "not compared")
			if at := provenEqual(p); !at.IsZero() {
				t.Errorf("it was proven equal at %s", at)
			}
		})
	}
}
