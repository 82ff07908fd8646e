//go:build web

package web

import (
	"fmt"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/binwake/binwake/tests/rig"
)

func (s *shop) verifyFarDown() {
	s.to.Exec("INSERT INTO shop.stock_170 VALUES (7, 'extra')")
	s.visit("?page=7")
	far := row("stock_170")
	s.press(far, "Verify")
	s.await(far+job("verify", "differs"), "0 changed, 0 missing and 1 extra", "extra id=7")
	// The table now belongs on the first page, and stays where the operator is.
	s.await(far+" .copies", "diverged")
	if !s.inView(far + " .job") {
		s.t.Error("the result is out of view")
	}
	s.shoot("far-down")
	s.press(far, "Resync")
	s.enter("#prune", " ")
	s.agree("Resync and prune")
	s.await(far+job("resync", "done"), "copy: deleted 1 rows")
	s.press(far, "Verify")
	s.await(far+job("verify", "done"), "copy: equal, 0 rows")
}

func (s *shop) divergeAndRepair() {
	const huge = "18446744073709551615"
	s.from.Exec("INSERT INTO customers VALUES (" + huge + ", 'trial', NULL)")
	s.to.Await("SELECT COUNT(*) FROM shop.customers", "501")
	s.to.Exec("UPDATE shop.customers SET plan = 'wrong' WHERE id = " + huge)
	s.visit("?table=shop.customers")
	s.await(".copy", "in step", "Last proven equal never", "Audit off")
	s.press("#table", "Verify")
	s.await("#table"+job("verify", "differs"), "1 changed", "changed id="+huge+" in plan")
	s.await(".copy", "diverged", "Rows differ")
	s.expect("#health", "needs attention")
	s.shoot("diverged")
	s.do(chromedp.Reload())
	s.await(".copy h2")
	s.expect(".copy h2", "diverged")

	s.press("#table .job", "Repair")
	s.agree("Repair")
	s.await("#table"+job("repair", "done"), "repaired 1 of 1")
	s.expect("#health", "healthy")
	s.to.Expect("SELECT plan FROM shop.customers WHERE id = "+huge, "trial")
	s.visit("")
	s.await(row("customers"))
	s.expect(row("customers"), "in step", "proven equal", "repaired 1 of 1")
}

func (s *shop) repairAndVerifyAtOnce() {
	s.to.Exec("UPDATE shop.customers SET plan = 'wrong' WHERE id = 1")
	s.press(row("customers"), "Verify")
	s.await(row("customers") + job("verify", "differs"))
	unlock := s.lockOnTarget("customers")
	s.press(row("customers"), "Repair")
	s.agree("Repair")
	s.await(row("customers")+job("repair", "running"), "waiting for the sink")
	s.press(row("orders"), "Verify")
	s.await(row("orders")+job("verify", "done"), "equal, 500 rows")
	s.press(row("customers"), "Verify")
	s.await(row("customers") + job("verify", "waiting"))

	// Neither the browser's reload nor binwake's ends a job.
	s.do(chromedp.Reload())
	s.await("#jobs"+job("repair", "running"), "Repair shop.customers")
	s.p.YAML += "\nstall_limit: 10m"
	s.p.Configure()
	s.p.Run("reload")
	unlock()
	s.await(row("customers")+job("repair", "done"), "repaired 1 of 1")
	s.await(row("customers")+job("verify", "done"), "equal")
}

// refuse has the target take no row of a table with the plan "team", until the function is called.
func (s *shop) refuse(table string) (allow func()) {
	s.to.Exec("ALTER TABLE shop." + table + " ADD CONSTRAINT no_teams CHECK (plan <> 'team')")
	return func() { s.to.Exec("ALTER TABLE shop." + table + " DROP CONSTRAINT no_teams") }
}

func (s *shop) failRepairAndRetry() {
	allow := s.refuse("users")
	s.from.Exec("UPDATE users SET plan = 'team' WHERE id = 9")
	s.visit("?table=shop.users")
	s.await(".letter-row", `{"id":9}`, "no_teams")
	letter := fmt.Sprintf(`[data-letter="%s"]`, s.eval("document.querySelector('.letter-row').dataset.letter"))
	s.press(letter, "Retry")
	s.await(letter+job("retry", "failed")+".bad", "could not be applied", "no_teams")

	s.press("#table", "Verify")
	s.press("#table .job", "Repair")
	s.agree("Repair")
	s.await("#table"+job("repair", "failed")+".bad", "repaired 0 of 1", "no_teams")
	s.shoot("failed")

	allow()
	s.press("#letters", "Retry all")
	s.agree("Retry")
	s.await("#letters"+job("retry all", "done"), "were read again, and applied")
	s.to.Expect("SELECT plan FROM shop.users WHERE id = 9", "team")
	s.repair("users")
}

func (s *shop) pageLettersAndDifferences() {
	allow := s.refuse("vouchers")
	s.from.Exec("UPDATE vouchers SET plan = 'team' WHERE id <= 130")
	s.press("nav", "Dead letters")
	s.await("#letters .pager", "1 to 25 of 130")
	allow()
	s.press("#letters", "Last")
	s.await("#letters", "126 to 130 of 130", `{"id":130}`)
	const last = ".letter-row:last-child"
	s.press(last, "Retry")
	s.await(last+job("retry", "done"), "applied")
	s.expect(last, `{"id":130}`)
	s.press(".letter-row", "Discard")
	s.agree("Discard")
	s.await(".letter-row"+job("discard", "done"), "Discarded 1")
	s.await("#letters .pager", "of 128")
	s.shoot("dead-letters")
	s.press("#letters", "Discard all")
	s.await("dialog", "Discard all 128 dead letters?")
	s.agree("Discard")
	s.await("#letters", "There are none")

	s.visit("?table=shop.vouchers")
	s.press("#table", "Verify")
	s.await("#table .job", "129 changed", "1 to 25 of 129")
	s.press(".differences", "Last")
	s.await(".differences", "126 to 129 of 129", "id=129 in plan")
	s.repair("vouchers")
}

func (s *shop) resyncOnce() {
	orders := row("orders")
	started := func() int { return strings.Count(s.p.Log(), "action=resync table=shop.orders") }
	s.doubleClick(orders, "Resync")
	s.await("dialog[open]", "Resync shop.orders?", "It reads about 500 rows from the source", "written again in copy")
	s.shoot("confirmation")
	s.press("dialog[open]", "Back")
	s.awaitCount("dialog[open]", 0)

	s.to.Exec("DELETE FROM shop.orders WHERE id = 2")
	unlock := s.lockOnTarget("orders")
	s.press(orders, "Resync")
	s.doubleClick("dialog[open] > .controls:last-child", "Resync")
	s.await(orders+job("resync", "running"), "of 500 rows applied")
	if text := s.text(orders); strings.Contains(text, "500 of 500") || started() != 1 {
		s.t.Errorf("after %d resyncs, and with none of the rows written, the row says: %s", started(), text)
	}
	s.shoot("resync")
	unlock()
	s.await(orders+job("resync", "done"), "500 rows were read again, and applied")
	s.to.Expect("SELECT COUNT(*) FROM shop.orders", "500")

	// The lock holds the read open.
	locker := s.from.Session()
	locker.Exec("LOCK TABLES orders WRITE")
	s.press(orders, "Resync")
	s.agree("Resync")
	s.press(orders+job("resync", "running"), "Cancel")
	s.await(orders + job("resync", "cancelled"))
	s.await(orders+job("cancel resync", "done"), "the resync was cancelled")
	s.until("true", "document.querySelector(%q).contains(document.activeElement)", orders)

	s.p.Run("resync", "shop.orders")
	s.visit("?table=shop.orders")
	s.press("#table .read", "Cancel")
	s.awaitCount("#table .read", 0)
	locker.Exec("UNLOCK TABLES")
}

func (s *shop) pruneOneSink() {
	s.to.Exec("INSERT INTO shop.customers VALUES (901, 'own', NULL), (902, 'own', NULL)")
	s.to.Exec("UPDATE shop.customers SET plan = 'wrong' WHERE id = 3")
	s.press(row("customers"), "Resync")
	s.await("#resync-sink", "only sink copy")
	s.enter("#resync-sink", "o")
	s.enter("#prune", " ")
	s.press("dialog[open]", "Dry run")
	s.await("dialog"+job("dry run", "done"), "copy: write 1 rows that differ, and delete 2")
	s.to.Expect("SELECT COUNT(*) FROM shop.customers WHERE plan IN ('own', 'wrong')", "3")
	s.shoot("dry-run")
	s.agree("Resync and prune")
	s.await(row("customers")+job("resync", "done"), "Resync with prune in copy", "deleted 2 rows")
	s.to.Expect("SELECT COUNT(*) FROM shop.customers WHERE plan IN ('own', 'wrong')", "0")
}

func (s *shop) acceptAndUndo() {
	s.to.Exec("UPDATE shop.users SET plan = 'wanted' WHERE id = 4")
	s.visit("?table=shop.users")
	s.press("#table", "Verify")
	s.press(".copy", "Accept")
	s.await("dialog[open]", "a comparison found 1 changed")
	s.to.Exec("UPDATE shop.users SET plan = 'wanted' WHERE id = 5")
	s.p.Try("verify", "shop.users")
	s.await("dialog[open]", "a comparison found 2 changed")
	s.agree("Accept")
	s.await(".copy", "in step", "Accepted any difference in 2 rows")
	s.press(".copy", "Undo accept")
	s.await(".copy" + job("undo accept", "done"))
	s.press("#table", "Verify")
	s.await(".copy", "diverged")
	s.repair("users")
}

func (s *shop) pauseAndResume() {
	s.visit("?table=shop.stock_002")
	s.press(".copy", "Pause")
	s.agree("Pause")
	s.await(".copy" + job("pause", "done"))
	s.from.Exec("INSERT INTO stock_002 SELECT n, 'new' FROM " + rig.Numbers(20) + " WHERE n <= 20")
	s.await(".copy", "paused", "Paused since", "Lag 20 records")
	s.expect("#health", "partly paused")
	s.to.Expect("SELECT COUNT(*) FROM shop.stock_002", "0")
	s.press(".copy", "Resume")
	s.await(".copy", "in step", "Lag 0 records", "At most 20 records")

	s.visit("")
	s.press("#flow", "Pause")
	s.agree("Pause")
	s.await("#verdict", "200 copies are paused")
	rig.Contains(s.t, s.p.Run("status"), "binwake resume copy")
	s.shoot("paused")
	s.press("#flow", "Resume")
	s.await("#health", "healthy")
	s.from.Exec("DELETE FROM stock_002")
	s.to.Await("SELECT COUNT(*) FROM shop.stock_002", "0")
}
