//go:build web

package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

const (
	readToken       = "a-token-for-looking"
	timeForAllCases = 10 * time.Minute
)

// shop is a pipeline of 200 tables, and an operator's browser.
type shop struct {
	*browser
	p    *rig.Pipeline
	from *rig.DB
	// to takes the tables by their full names, which both engines understand.
	to     *rig.DB
	target server.Host
	// looks says that its states are inspected. They look the same on other servers.
	looks bool
}

// cases each leave the pipeline healthy.
var cases = []struct {
	name string
	run  func(*shop)
}{
	{"tables are searched, filtered and sorted", (*shop).findTables},
	{"a row far down shows its own result", (*shop).verifyFarDown},
	{"a proof sets the state", (*shop).divergeAndRepair},
	{"two jobs both run", (*shop).repairAndVerifyAtOnce},
	{"a failure looks like one", (*shop).failRepairAndRetry},
	{"long lists have pages", (*shop).pageLettersAndDifferences},
	{"a resync is confirmed, followed and cancelled", (*shop).resyncOnce},
	{"a resync for one sink has a dry run", (*shop).pruneOneSink},
	{"differences are accepted", (*shop).acceptAndUndo},
	{"a sink is paused", (*shop).pauseAndResume},
	{"records are whole and live", (*shop).readRecords},
	{"the focus outlasts refreshes", (*shop).keepFocus},
	{"a reader only looks", (*shop).lookAsReader},
	{"a pattern that matches nothing is a warning", (*shop).mistypePattern},
	{"an outage is one problem", (*shop).stopTarget},
	{"a silent binwake is out of date", (*shop).freezeAndKill},
}

func TestThePageOnTheEmbeddedBrokerIntoMySQL(t *testing.T) {
	t.Parallel()
	target := rig.Own(t, rig.StartTarget)
	s := newShop(t, rig.Options{Embedded: true, Target: target})
	s.to = rig.Use(t, target, "")
	s.target = target.Host
	s.looks = true
	s.runCases(t)
}

func TestThePageOnKafkaIntoPostgres(t *testing.T) {
	t.Parallel()
	target := rig.Own(t, server.StartPostgres)
	sinks := fmt.Sprintf("copy: {type: postgres, schema_evolution: follow, url: '%s'}", target.URL("postgres", server.PostgresDatabase))
	s := newShop(t, rig.Options{Kafka: rig.Kafka(t), Sinks: sinks})
	s.to = rig.UsePostgres(t, target, server.PostgresDatabase)
	s.target = target.Host
	s.runCases(t)
}

func newShop(t *testing.T, options rig.Options) *shop {
	options.Source = rig.Own(t, rig.StartSource)
	options.Tables = `["shop.*"]`
	options.YAML = rig.NoAudit + "\nhttp: {address: '127.0.0.1:0', read_token: " + readToken + "}"
	p := rig.New(t, options)
	p.Name = "shop" // as the screenshots show it
	p.Configure()
	from := rig.Use(t, p.Source, "shop").Create()
	for _, table := range []string{"customers", "orders", "users", "vouchers"} {
		from.Exec("CREATE TABLE " + table + " (id BIGINT UNSIGNED PRIMARY KEY, plan VARCHAR(60), notes LONGTEXT)")
		from.Exec("INSERT INTO " + table + " SELECT n, 'trial', NULL FROM " + rig.Numbers(500) + " WHERE n <= 500")
	}
	var statements strings.Builder
	for i := range 196 {
		fmt.Fprintf(&statements, "CREATE TABLE stock_%03d (id INT PRIMARY KEY, plan VARCHAR(60));", i)
	}
	from.Exec(statements.String())
	p.Start().AwaitHealthy()
	return &shop{browser: openAs(t, p, p.DataFile("secret")), p: p, from: from}
}

// runCases stops at the first that fails, as the next would not find the pipeline healthy.
func (s *shop) runCases(t *testing.T) {
	for _, c := range cases {
		passed := t.Run(c.name, func(t *testing.T) {
			s.t = t
			s.visit("")
			s.await("#health", "healthy")
			c.run(s)
		})
		if !passed {
			return
		}
	}
}

func (s *shop) shoot(name string) {
	s.t.Helper()
	if s.looks {
		s.inspect(name)
	}
}

func row(table string) string { return fmt.Sprintf(`[data-table="shop.%s"]`, table) }

// job selects the card of one in a state.
func job(action, state string) string {
	return fmt.Sprintf(` .job[data-action=%q][data-state=%q]`, action, state)
}

// agree answers the dialog.
func (s *shop) agree(verb string) {
	s.t.Helper()
	s.press("dialog[open] > .controls:last-child", verb)
}

func (s *shop) checkNow() {
	s.t.Helper()
	s.press("#verdict", "Check now")
}

// lockOnTarget keeps the sink from writing a table's rows until the function is called.
func (s *shop) lockOnTarget(table string) (unlock func()) {
	s.t.Helper()
	tx, err := s.to.Pool().Begin()
	rig.Must(s.t, err)
	unlock = func() { _ = tx.Rollback() }
	s.t.Cleanup(unlock)
	_, err = tx.Exec("UPDATE shop." + table + " SET plan = plan")
	rig.Must(s.t, err)
	return unlock
}

// repair presses the button on a table's page, and waits until that has worked.
func (s *shop) repair(table string) {
	s.t.Helper()
	s.visit("?table=shop." + table)
	s.press(".copy > .controls", "Repair")
	s.agree("Repair")
	s.await(".copy" + job("repair", "done"))
	s.await("#health", "healthy")
}
