//go:build web

package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/binwake/binwake/tests/rig"
)

const (
	// usableLimit is how long the page may take to show its tables and answer a search.
	usableLimit = 2 * time.Second
	// mostCost is how many times as much an open page may cost the databases at a hundred times the tables.
	mostCost = 1.5
	// spell is how long a steady cost is measured. It has several looks at any size.
	spell = 2 * time.Minute
)

// cost is what was used in a spell: statements and CPU milliseconds on the two databases, and CPU elsewhere.
type cost struct{ statements, databases, kafka, binwake float64 }

func (c cost) minus(o cost) cost {
	return cost{c.statements - o.statements, c.databases - o.databases, c.kafka - o.kafka, c.binwake - o.binwake}
}

// BenchmarkPage holds an open overview at 2,000 tables against one at 20, with both kinds of broker.
func BenchmarkPage(b *testing.B) {
	rig.Patience = 20 * time.Minute
	for _, broker := range []string{"embedded", "Kafka"} {
		b.Run(broker, func(b *testing.B) {
			options := rig.Options{Embedded: true, YAML: rig.NoAudit}
			if broker == "Kafka" {
				options.Kafka = rig.Kafka(b)
			}
			few := measurePage(b, options, 20)
			many := measurePage(b, options, 2000)
			if many.statements > mostCost*few.statements || many.databases > mostCost*few.databases {
				b.Errorf("an open page adds %+v at 2,000 tables, and %+v at 20", many, few)
			}
		})
	}
}

// measurePage returns what an open page adds to the cost of an idle pipeline.
func measurePage(b *testing.B, options rig.Options, tables int) cost {
	p := rig.New(b, options)
	var statements strings.Builder
	for i := range tables {
		fmt.Fprintf(&statements, "CREATE TABLE t%04d (id INT PRIMARY KEY, v VARCHAR(40));", i)
	}
	p.From.Exec(statements.String())
	p.Start().AwaitHealthy()
	defer p.Stop()
	viewer := openAs(b, p, p.DataFile("secret"))
	viewer.await("#verdict", "Nothing is wrong")
	viewer.do(chromedp.Navigate(viewer.page + "healthz"))

	time.Sleep(spell / 2) // for the pollers to find out that all tables are quiet
	closed := costOfSpell(b, p)
	var times []time.Duration
	for range 5 {
		began := time.Now()
		viewer.visit("")
		viewer.await(".table-row")
		viewer.enter("#search", "t0019")
		viewer.await("#tables .pager", "1 in all")
		times = append(times, time.Since(began).Round(time.Millisecond))
	}
	viewer.visit("")
	added := costOfSpell(b, p).minus(closed)
	b.Logf("%d tables: usable after %v; idle, %+v; an open page adds %+v", tables, times, closed, added)
	if slowest := slices.Max(times); slowest > usableLimit {
		b.Errorf("with %d tables the page was usable after %s", tables, slowest)
	}
	return added
}

func costOfSpell(b *testing.B, p *rig.Pipeline) cost {
	used := func() (c cost) {
		for _, db := range []*rig.DB{p.From, p.To} {
			var name string
			var statements float64
			rig.Must(b, db.Server.DB.QueryRow("SHOW GLOBAL STATUS LIKE 'Questions'").Scan(&name, &statements))
			c.statements += statements
			c.databases += rig.CPUOfHost(b, db.Server.Host)
		}
		if p.Kafka != nil {
			c.kafka = rig.CPUOfHost(b, p.Kafka.Host)
		}
		c.binwake = rig.CPU(p.Process.PID())
		return c
	}
	before := used()
	time.Sleep(spell)
	return used().minus(before)
}
