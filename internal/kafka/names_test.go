package kafka

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
)

// These names are stored in users' clusters and targets, and must never change.
func TestNames(t *testing.T) {
	n := Names{Pipeline: "prod"}
	name := func(database, table string) change.Name { return change.Name{Database: database, Table: table} }
	for got, want := range map[string]string{
		n.Topic(name("bi_portal", "new_users"), NewTaken("prod.x.y")): "prod.bi_portal.new_users",
		n.Topic(name("a", "b_c"), NewTaken("prod.a_b.c")):             "prod.a.b_c-662f0bbbda",
		n.Topic(name("a", "b c"), nil):                                "prod.a.b_c-fa1e0a6ab7",
		n.Group("dev", name("shop", "orders")):                        "binwake:prod:dev:shop.orders",
		n.StateTopic():                                                "_binwake.prod.state",
		n.ControlTopic():                                              "_binwake.prod.control",
		n.DeadLetterTopic():                                           "_binwake.prod.dead-letters",
		n.CaptureID():                                                 "_binwake.prod.capture",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	long := strings.Repeat("x", 64)
	if a, b := (Names{Pipeline: long}).Group(long, name(long, long+"a")), (Names{Pipeline: long}).Group(long, name(long, long+"b")); a == b || len(a) > 200 {
		t.Errorf("long names give %s and %s", a, b)
	}
}
