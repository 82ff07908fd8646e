package connectors_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
)

func TestASinksHideIsRefusedWhereItCouldNotWork(t *testing.T) {
	const source = "source: {url: 'mysql://u@localhost', tables: ['d.*']}"
	for want, c := range map[string]struct{ top, entry string }{
		"there is no source":                    {"format: debezium", "d.t: {exclude_columns: [a]}"},
		"transforms.rename is not a setting":    {source, "d.t: {transforms: [rename: {a: b}]}"},
		"sinks.dev.hide.t has":                  {source, "t: {exclude_columns: [a]}"},
		"hide.d.t.transforms.mask.hash_key is ": {source, "d.t: {transforms: [mask: {columns: [a], hash_key: short}]}"},
	} {
		text := fmt.Appendf(nil, "name: n\n%s\nsinks: {dev: {type: mysql, secret: dev, hide: {%s}}}", c.top, c.entry)
		if _, err := config.Parse("test", text, connectors.All()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
