//go:build web

package web

import (
	"fmt"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

func TestThePageShowsTheAuditOfTwoSinks(t *testing.T) {
	t.Parallel()
	target := rig.Target(t)
	sinks := fmt.Sprintf("cache: {%s, hide: {'{db}.users': {exclude_columns: [email]}}}\ncopy: {type: mysql, schema_evolution: follow, url: '%s'}",
		stores.Redis.Settings(stores.Redis.Address(t)), target.URL("root"))
	p := rig.New(t, rig.Options{Embedded: true, Target: target, Sinks: sinks, YAML: rig.QuickAudit})
	p.From.Exec(`CREATE TABLE users (id INT PRIMARY KEY, plan VARCHAR(20), email VARCHAR(40));
		INSERT INTO users VALUES (1, 'trial', 'private@example.com')`)
	b := openAs(t, p.Start(), p.DataFile("secret"))
	b.await("#audit", "2 of 2 copies proven equal", "at most every 1 s")

	rig.Must(t, stores.RedisClient(t).Set(t.Context(), p.Name+":users:1", `{"id":1,"plan":"wrong"}`, 0).Err())
	b.await("#problems", "Sink cache: rows differ")
	b.await("#audit", "1 of 2 copies")
	b.inspect("two-sinks")
	b.enter("#sink", "cop")
	b.awaitCount(".copies p", 1)
	b.expect(".copies", "in step")

	b.press("#problems", p.Name+".users")
	b.await("#record", "private@example.com")
	b.enter("#records-sink", "s")
	b.until("id,plan", "[...document.querySelectorAll('#record tbody th')].map(name => name.innerText)")
	b.inspect("two-sinks-table")
	const cache = `.copy[data-sink="cache"]`
	b.press(cache, "Repair")
	b.press("dialog[open]", "Repair")
	b.await(cache+job("repair", "done"), "repaired 1 of 1")
	b.await("#health", "healthy")
}
