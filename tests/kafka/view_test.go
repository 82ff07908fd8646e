//go:build kafka

package kafka

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"testing"

	"github.com/binwake/binwake/internal/aws/function"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/mysql"
	"github.com/binwake/binwake/tests/rig"
)

func TestTheFunctionOfASinkThatHidesSomethingAppliesOnlyItsView(t *testing.T) {
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), YAML: rig.NoAudit})
	p.Start().Run("pause", "copy") // the function takes the place of its poller
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, pw TEXT); INSERT INTO t VALUES (1, 'secret')")
	var shared []byte
	p.Eventually(func() string {
		result := p.Try("tail", "{db}.t", "--event", "--from-beginning", "--max", "2")
		shared = []byte(result.Stdout)
		if result.Code != 0 {
			return result.Stderr
		}
		return ""
	})

	p.SinkYAML = "hide: {'{db}.t': {exclude_columns: [pw]}}"
	p.Configure()
	config, err := os.ReadFile(p.ConfigFile())
	rig.Must(t, err)
	t.Setenv("BINWAKE_CONFIG", string(config))
	t.Setenv("BINWAKE_SINK", "copy")
	f := &function.Function{Kinds: []sink.Kind{mysql.Kind}, Log: slog.New(slog.DiscardHandler), Metrics: io.Discard}
	defer f.Close()
	_, err = f.Invoke(t.Context(), shared)
	rig.Contains(t, fmt.Sprint(err), "capture has not started under")

	p.Run("reload")
	p.Eventually(func() string {
		own := p.Run("tail", "{db}.t", "--sink", "copy", "--event", "--from-beginning")
		if _, err := f.Invoke(t.Context(), []byte(own)); err != nil {
			return err.Error()
		}
		if rows := p.To.Text("SELECT * FROM t"); rows != "1" {
			return "the target has " + rows
		}
		return ""
	})
	_, err = f.Invoke(t.Context(), shared)
	rig.Contains(t, fmt.Sprint(err), "is not one of its own")

	// The view's state has to outlast capture, and the poller go on where the function was.
	p.Restart()
	p.From.Exec("INSERT INTO t VALUES (2, 'secret')")
	p.Run("resume", "copy")
	p.AwaitRows("SELECT * FROM t ORDER BY id", "1; 2")
	p.Run("verify")
}
