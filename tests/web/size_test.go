//go:build web

package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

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

// cost is statements and CPU milliseconds on the two databases, and CPU milliseconds elsewhere.
type cost struct{ statements, databases, kafka, binwake float64 }

func (c cost) minus(o cost) cost {
	return cost{c.statements - o.statements, c.databases - o.databases, c.kafka - o.kafka, c.binwake - o.binwake}
}

func (c cost) times(factor float64) cost {
	return cost{c.statements * factor, c.databases * factor, c.kafka * factor, c.binwake * factor}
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
				b.Errorf("an open page costs %.0f at 2,000 tables, and %.0f at 20", many, few)
			}
		})
	}
}

// measurePage returns what an open page adds to a spell: the looks that it has taken, and whatever it asks between them.
// The servers' totals would tell nothing, as one more round of the inspector costs several times as much.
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
	// Until the inspector's first round, a look opens each of many tables itself.
	p.Eventually(func() string {
		if tables > 500 && p.Status().Tables[0].Sinks[0].Inspected.IsZero() {
			return "the tables have not been inspected"
		}
		return ""
	})
	look := costOfLook(b, p, viewer)
	var times []time.Duration
	for range 5 {
		began := time.Now()
		viewer.visit("")
		viewer.await(".table-row")
		viewer.enter("#search", "t0019")
		viewer.await("#tables .pager", "1 in all")
		times = append(times, time.Since(began).Round(time.Millisecond))
	}
	withPage := watch(b, p, viewer, "")
	without := watch(b, p, viewer, "healthz")
	total := look.times(max(0, withPage.looks-without.looks))
	total.statements += max(0, withPage.steady-without.steady) * spell.Seconds()
	b.Logf("%d tables: usable after %v; a look costs %.1f; %+v with the page and %+v without, so it adds %.0f",
		tables, times, look, withPage, without, total)
	if slowest := slices.Max(times); slowest > usableLimit {
		b.Errorf("with %d tables the page was usable after %s", tables, slowest)
	}
	return total
}

// costOfLook is the median of some bursts of looks.
func costOfLook(b *testing.B, p *rig.Pipeline, viewer *browser) cost {
	var bursts []cost
	for range 9 {
		before, looks := used(b, p), 0.0
		for began := time.Now(); time.Since(began) < 3*time.Second; looks++ {
			viewer.eval("import('./api.js').then(api => api.call('api/overview?fresh').then(() => api.call('status')))")
		}
		bursts = append(bursts, used(b, p).minus(before).times(1/looks))
	}
	slices.SortFunc(bursts, func(x, y cost) int { return cmp.Compare(x.databases, y.databases) })
	return bursts[len(bursts)/2]
}

// activity is the looks of a spell, and the statements of a second in its quietest third.
type activity struct{ looks, steady float64 }

// watch measures a spell in which the browser shows an address.
func watch(b *testing.B, p *rig.Pipeline, viewer *browser, address string) activity {
	looksSoFar := func() float64 {
		viewer.visit("?view=dead-letters")
		looks, err := strconv.ParseFloat(viewer.eval("import('./api.js').then(api => api.call('api/overview?fresh')"+
			".then(() => api.call('status')).then(() => api.call('api/overview'))).then(answer => answer.summary.looks)"), 64)
		rig.Must(b, err)
		return looks
	}
	before := looksSoFar()
	viewer.visit(address)
	var seconds []float64
	last := used(b, p)
	for range spell / time.Second {
		time.Sleep(time.Second)
		now := used(b, p)
		seconds = append(seconds, now.statements-last.statements)
		last = now
	}
	slices.Sort(seconds)
	return activity{looksSoFar() - before, seconds[len(seconds)/3]}
}

func used(b *testing.B, p *rig.Pipeline) (c cost) {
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
