package config

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
)

func TestExpressionMatchesTheWholeName(t *testing.T) {
	for _, c := range []struct {
		pattern, database, table string
		inDatabase, want         bool
	}{
		{`/shop\.orders_\d+/`, "shop", "orders_7", true, true},
		{`/shop\.orders_\d+/`, "shop", "orders_7x", true, false},
		{`/shop\.orders_\d+/`, "myshop", "orders_7", false, false},
		{`/shop\.orders/`, "Shop", "orders", false, false},
		{`/(?i)shop\.orders/`, "Shop", "ORDERS", true, true},
		{`/shop\.a|crm\.b/`, "crm", "b", true, true},
		{`/shop\.a|crm\.b/`, "shop", "ab", true, false},
		{`/shop.*_private/`, "shop2", "x_private", true, true},
		{`/shop.*_private/`, "crm", "x_private", false, false},
		{`/^(a|b){2}\.[^x]$/`, "ab", "y", true, true},
		{`/^(a|b){2}\.[^x]$/`, "abb", "y", false, false},
		{`/\Qa.b/`, "a", "b", true, true},
		{`/.*/`, "a", "line\nbreak", true, true},
	} {
		p := Patterns{c.pattern}
		if got := p.Match(change.Name{Database: c.database, Table: c.table}); got != c.want {
			t.Errorf("%s matches %s.%s: %v", c.pattern, c.database, c.table, got)
		}
		if got := p.MatchDatabase(c.database); got != c.inDatabase {
			t.Errorf("%s could match in %s: %v", c.pattern, c.database, got)
		}
	}
}

func TestExpressionOverlapsInDoubt(t *testing.T) {
	const orders = `/shop\.orders_\d+/`
	for other, want := range map[string]bool{"shop.orders_1": true, "shop.orders": false, "shop.*": true, "*.x": true, "crm.*": false, `/crm\..*/`: true} {
		if (Patterns{orders}).Overlap(other) != want || (Patterns{other}).Overlap(orders) != want {
			t.Errorf("the overlap of %s and %s is not %v", orders, other, want)
		}
	}
}

func TestBadExpressionIsReportedWithItsLine(t *testing.T) {
	for _, setting := range []string{`exclude_tables: ['/a)|(b/']`, `exclude_tables: ['/(?!a).*/']`, `exclude_tables: ['/shop\..*']`, `signal_table: /a\.b/`} {
		_, err := Parse("f", []byte("name: a\nsource:\n  url: mysql://u@localhost\n  tables: [a.b]\n  "+setting))
		if err == nil || !strings.Contains(err.Error(), "line 5") {
			t.Errorf("%s: %v", setting, err)
		}
	}
}
