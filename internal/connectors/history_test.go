package connectors_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
)

func TestSettingsThatContradictAHistoryAreRefused(t *testing.T) {
	const source = "source: {url: 'mysql://me@127.0.0.1', tables: ['*.*']}"
	for _, server := range []string{"type: mysql, url: 'mysql://me@127.0.0.1'", "type: postgres, url: 'postgres://me@127.0.0.1/db'"} {
		parse := func(top, settings string) (*config.Config, error) {
			text := fmt.Sprintf("name: a\n%s\nsinks: {s: {%s, %s}}", top, server, settings)
			return config.Parse("test", []byte(text), connectors.All())
		}
		for settings, isHistory := range map[string]bool{"mode: history, owns_rows: true": true, "deletes: soft": false} {
			if cfg, err := parse(source, settings); err != nil || cfg.Sinks["s"].History != isHistory {
				t.Errorf("%s is refused with %v, or History is not %t", settings, err, isHistory)
			}
		}
		for settings, want := range map[string]string{
			"mode: hash":                             "use one of current, history",
			"mode: history, deletes: soft":           "deletes contradicts",
			"mode: history, deletes: ignore":         "deletes contradicts",
			"mode: history, skip_operations: [read]": "skip_operations contradicts",
			"mode: history, owns_rows: false":        "owns_rows cannot be false",
		} {
			if _, err := parse(source, settings); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s gives %v, want %q", settings, err, want)
			}
		}
		_, err := parse("format: debezium\nkafka: {brokers: ['127.0.0.1:1']}", "mode: history, tables: [a.b]")
		if !strings.Contains(fmt.Sprint(err), "another tool's records") {
			t.Errorf("a history of Debezium's records gives %v", err)
		}
	}
}
