//go:build web

package web

import (
	"time"
)

func (s *shop) readRecords() {
	const markup = `<img src=x onerror=alert(1)> "quoted" \ é`
	s.visit("?table=shop.customers")
	s.await("#record", "plan")
	s.from.Exec("UPDATE customers SET plan = ? WHERE id = 42", markup)
	s.await("#record .changed", "plan", "trial", markup)
	s.awaitCount("main img", 0)
	s.await(".headings", time.Now().Format("2006-"), `update {"id":42}`)

	// The second value is too large for Kafka.
	for _, half := range []int{5_000, 600_000} {
		s.visit("?table=shop.customers")
		s.from.Exec("UPDATE customers SET notes = CONCAT('start', REPEAT('a ', ? DIV 2), 'old', REPEAT('z ', ? DIV 2), 'end') WHERE id = 43", half, half)
		s.from.Exec("UPDATE customers SET notes = REPLACE(notes, 'old', 'NEW') WHERE id = 43")
		length := 2*half + len("startoldend")
		s.until("old,NEW", "[...document.querySelectorAll('#record mark')].map(mark => mark.textContent)")
		s.await("#record .changed", "…", s.eval("(%d).toLocaleString('en-US')", length)+" characters")
		if half == 5_000 {
			s.shoot("record")
		}
		s.press("#record .after", "Show all")
		s.until("true", "(text => text.length === %d && text.startsWith('start') && text.endsWith('end'))"+
			"(document.querySelector('#record .changed .after code').textContent)", length)
		s.expect("#record .after mark", "NEW")
	}

	s.visit("?table=shop.customers")
	s.from.Exec("UPDATE customers SET notes = REPEAT('x', 5000000) WHERE id = 44")
	s.press("#record", "Fetch this large record")
	s.await("#record .changed", "5,000,000 characters", "Save")
	s.to.Await("SELECT LENGTH(notes) FROM shop.customers WHERE id = 44", "5000000")
}
