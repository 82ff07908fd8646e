//go:build web

package web

import (
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestThePageShowsTheSlotAndWhatHoldsIt(t *testing.T) {
	t.Parallel()
	p, source := rig.FromPostgres(t, rig.Options{Embedded: true, Sinks: "{}", SourceYAML: "slot: {max_retained: 1g}"})
	_, err := source.DB.Exec("CREATE TABLE " + p.Name + ".t (id int PRIMARY KEY)")
	rig.Must(t, err)
	b := openAs(t, p.Start(), p.DataFile("secret"))
	b.await("#flow", "Slot binwake_"+p.Name, "of WAL, of at most 1,024 MiB")

	open, err := source.DB.Begin()
	rig.Must(t, err)
	defer func() { _ = open.Rollback() }()
	_, err = open.Exec("INSERT INTO " + p.Name + ".t VALUES (1); SELECT pg_switch_wal()")
	rig.Must(t, err)
	b.await("#flow", "is open, in the server's process")
	b.inspect("slot")

	rig.Must(t, source.Kill(t.Context()))
	b.await("#verdict", "needs a person", "means only that a sink has all that was published")
	b.await("#flow", "capture retrying", "lag unknown")
	b.inspect("source-down")
}
