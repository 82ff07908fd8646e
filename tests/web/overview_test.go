//go:build web

package web

import (
	"strings"

	"github.com/binwake/binwake/tests/rig"
)

func (s *shop) findTables() {
	s.await("#verdict", "Nothing is wrong", "200 in step")
	s.await("#tables .pager", "1 to 25 of 200")
	s.awaitCount(".table-row", 25)
	s.shoot("healthy")

	s.press("nav", "Tables")
	s.keys("\tOCK_01")
	s.await("#tables .pager", "10 in all")
	s.until("?search=OCK_01", "location.search")
	s.press(row("stock_012"), "shop.stock_012")
	s.await("#definition", "id", "integer of 32 bits", "key", "string(60)")
	s.until("?table=shop.stock_012", "location.search")
	s.eval("history.back()")
	s.await("#tables .pager", "10 in all")

	s.to.Exec("ALTER TABLE shop.users RENAME COLUMN plan TO other")
	s.visit("")
	s.checkNow()
	s.await(".table-row", "shop.users", "missing column")
	s.await("#verdict", "1 problem needs a person", "since", "199 in step")
	s.enter("#state", "in t")
	s.await("#tables .pager", "1 in all")
	s.visit("")
	s.enter("#sort", "n")
	s.await(".table-row", "shop.customers")
	s.to.Exec("ALTER TABLE shop.users RENAME COLUMN other TO plan")
	s.checkNow()
	s.await("#health", "healthy")

	s.visit("?state=constructor")
	s.until("constructor", "document.querySelector('#state')?.value")
	s.visit("?table=shop.nothing")
	s.await("main", `the pipeline has no table "shop.nothing"`)
}

func (s *shop) keepFocus() {
	const focused = "document.activeElement.ariaLabel"
	awaitRefreshes := func() {
		for range 2 {
			taken := s.eval("document.querySelector('main time').dateTime")
			s.from.Exec("REPLACE INTO orders (id, plan) VALUES (1, UUID())")
			s.until("true", "document.querySelector('main time').dateTime !== %q", taken)
		}
	}
	s.focus(row("stock_010"), "Resync")
	s.to.Exec("ALTER TABLE shop.users RENAME COLUMN plan TO other")
	s.await("#tables", "The order has changed")
	s.until("Resync shop.stock_010", focused)
	s.keys("\r")
	s.until("Back", "document.activeElement.innerText")
	s.keys("\r")
	s.until("Resync shop.stock_010", focused)
	s.press("#tables", "The order has changed")
	s.await(".table-row", "shop.users")
	s.until("tables", "document.activeElement.id")
	s.to.Exec("ALTER TABLE shop.users RENAME COLUMN other TO plan")

	s.visit("?table=shop.orders")
	s.enter(".headings input:checked", "")
	chosen := s.eval("document.activeElement.parentElement.innerText")
	s.from.Exec("UPDATE orders SET notes = UUID() WHERE id <= 100")
	awaitRefreshes()
	s.awaitCount(".headings input", 31)
	s.until(chosen, "document.activeElement.parentElement.innerText")
}

func (s *shop) mistypePattern() {
	s.p.Tables = `["shop.*", "crm.*", shop.order]`
	s.p.Configure()
	s.p.Run("reload")
	s.await("#health", "has warnings")
	s.await("#problems", "source.tables has crm.*, which matches no captured table", "has shop.order,")
	rig.Contains(s.t, s.p.Run("status"), "warning: source.tables has crm.*, which matches no captured table")
	s.shoot("warning")
	s.p.Tables = `["shop.*"]`
	s.p.Configure()
	s.p.Run("reload")
	s.await("#health", "healthy")
}

func (s *shop) stopTarget() {
	proven := row("stock_003") // no other case has left a job there
	s.press(proven, "Verify")
	s.await(proven + job("verify", "done"))
	s.p.AwaitHealthy()
	rig.Must(s.t, s.target.Kill(s.t.Context()))
	s.from.Exec("INSERT INTO stock_001 VALUES (1, 'meanwhile')")
	s.p.AwaitLog(`applying records failed; retrying" sink=copy table=shop.stock_001`)
	s.checkNow()
	s.await("#problems", "Sink copy: target unreachable", "since", "In 200 tables", "shop.customers", "Cure:")
	s.awaitCount(".problem", 1)
	s.expect(`#flow [data-sink="copy"]`, "200 failing", "Lag unknown")
	s.expect("#lag figcaption", "unknown")
	s.await(".table-row", "lag unknown")
	s.awaitCount(proven+" .job", 0) // its proof is older than the outage
	s.shoot("outage")
	s.press("#problems", "List all 200")
	s.await("#tables", "of 200", "Only “target unreachable”")
	s.press(row("customers"), "Verify")
	s.await(row("customers") + job("verify", "failed"))

	rig.Must(s.t, s.target.Start(s.t.Context()))
	s.to.Await("SELECT plan FROM shop.stock_001", "meanwhile")
	s.visit("")
	s.await("#health", "healthy")
}

func (s *shop) freezeAndKill() {
	outOfDate := func(reason string) {
		s.t.Helper()
		s.await("#stale", "This page is out of date", reason, "It shows how things stood at 20")
		s.expect("#health", "out of date")
		s.expect("#verdict", "It is not known")
		if title := s.eval("document.title"); !strings.HasPrefix(title, "out of date") || !s.inView("#stale") {
			s.t.Errorf("the notice is out of view, or the title is %q", title)
		}
	}
	s.await(row("stock_020"))
	s.eval("scrollTo(0, 10000)")
	rig.Must(s.t, s.p.Process.Freeze(s.t.Context()))
	outOfDate("has not answered in 3 s")
	s.awaitCount(`.table-row button[aria-disabled="false"]`, 0)
	s.eval("scrollTo(0, 0)")
	s.shoot("stale")
	rig.Must(s.t, s.p.Process.Thaw(s.t.Context()))
	s.await("#health", "healthy")

	s.p.Kill()
	outOfDate("cannot be reached")
	s.eval("import('./jobs.js').then(jobs => jobs.cancelJob({id: 1, action: 'resync', table: 'shop.orders'}))")
	s.await(row("orders")+job("cancel", "failed"), "it may still be carried out")
}

func (s *shop) lookAsReader() {
	s.press(row("orders"), "Verify")
	reader := openAs(s.t, s.p, readToken)
	reader.await("nav", "read-only")
	reader.await(row("orders")+job("verify", "done"), "equal")
	reader.awaitCount(".table-row button, #flow button", 0)
	reader.press(row("orders"), "shop.orders")
	reader.await("#record", "plan")
	reader.awaitCount("#table button, .copy button", 0)
	refusal := reader.eval(`import('./api.js').then(api => api.call('api/jobs',
		{method: 'POST', body: {action: 'resync', table: 'shop.users', prune: true}})).catch(error => error.message)`)
	rig.Contains(s.t, refusal, "http.read_token can change nothing")
	reader.press("nav", "Log out")
	reader.await("#health", "not logged in")
}
