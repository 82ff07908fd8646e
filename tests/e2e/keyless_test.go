package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestABusyTableWithoutAKeyPublishesEachRowOnce(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: "{}", Embedded: true})
	p.From.Exec("CREATE TABLE log (n INT); INSERT INTO log SELECT n % 500 FROM " + rig.Numbers(3000))
	random, stop := rig.Random(t), make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
			}
			statement := rig.Pick(random, "INSERT INTO log VALUES (%d)", "DELETE FROM log WHERE n = %d LIMIT 1")
			if _, err := p.From.Pool().Exec(fmt.Sprintf(statement, random.IntN(500))); err != nil {
				t.Error(err)
			}
		}
	})
	p.Start().AwaitHealthy()
	close(stop)
	writer.Wait()
	p.AwaitIdle("")
	p.Stop()

	records := p.Run("tail", "{db}.log", "--from-beginning")
	copies := map[string]int{}
	for _, match := range regexp.MustCompile(`"op":"([rcd])".*?"n":(\d+)`).FindAllStringSubmatch(records[strings.LastIndex(records, `"action":"mark"`):], -1) {
		if match[1] == "d" {
			copies[match[2]]--
		} else {
			copies[match[2]]++
		}
	}
	for row := range strings.SplitSeq(p.From.Text("SELECT n FROM log"), "; ") {
		copies[row]--
	}
	for n, surplus := range copies {
		if surplus != 0 {
			t.Errorf("the topic has %d more rows of %s than the source", surplus, n)
		}
	}
}
