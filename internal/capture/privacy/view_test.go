package privacy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/transform"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/source/mysql"
)

func TestASinksEntriesAddToThePipelines(t *testing.T) {
	const maskA = "d.t: {transforms: [mask: {columns: [a], value: %s}]}"
	for name, c := range map[string]struct{ tables, hide, want string }{
		"both":                     {"d.t: {exclude_columns: [a]}", "d.*: {exclude_columns: [b]}", "id=1"},
		"the sink cannot reveal":   {"d.*: {exclude_columns: [a]}", "d.t: {reveal_columns: [a]}", "id=1 b=B"},
		"nor lift a filter":        {"d.*: {transforms: [filter: id == 2]}", "d.t: {reveal_rows: true}", ""},
		"the pipeline cannot":      {"d.t: {reveal_columns: [a]}", "d.*: {exclude_columns: [a]}", "id=1 b=B"},
		"the sink lifts its own":   {"", "d.*: {exclude_columns: [a, b]}, d.t: {reveal_columns: [a]}", "id=1 a=A"},
		"its mask comes last":      {fmt.Sprintf(maskA, "x"), fmt.Sprintf(maskA, "y"), "id=1 a=y b=B"},
		"by the source's names":    {"d.t: {transforms: [rename: {a: z}]}", fmt.Sprintf(maskA, "y"), "id=1 z=y b=B"},
		"and not by the new ones":  {"d.t: {transforms: [rename: {a: z}]}", "d.t: {exclude_columns: [z]}", "sinks.dev.hide.d.t hides the column z"},
		"filters see clear values": {fmt.Sprintf(maskA, "x"), `d.t: {transforms: [filter: a == "A"]}`, "id=1 a=x b=B"},
		"a key has to stay":        {"", "d.t: {include_columns: [a]}", "table d.t: column id is part of the key"},
		"the pipeline's doubt":     {"d.t: {exclude_columns: [c]}", "", "tables.d.t hides the column c"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &simulation{t: t, tables: map[change.Name]*change.Table{}}
			s.run("!CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT)", true)
			table := transform.Keyed(s.tables[change.Name{Database: "d", Table: "t"}], config.Table{})
			cfg, err := config.Parse("test", fmt.Appendf(nil, "name: n\nsource: {url: 'mysql://u@localhost', tables: ['d.*']}\n"+
				"tables: {%s}\nsinks: {dev: {type: mysql, secret: dev, hide: {%s}}}", c.tables, c.hide), connectors.All())
			if err != nil {
				t.Fatal(err)
			}
			pipeline := New(cfg, mysql.Rules{}, &checkpoint.State{})
			pipeline.Seed([]*change.Table{table})
			view := pipeline.View(cfg.Sinks["dev"], pipeline.Fork())
			view.Observe(table.Name, table)

			got, isRow := outcomeOf(view.Judge(table.Name, table), table)
			if isRow && got != c.want || !isRow && (c.want == "" || !strings.HasPrefix(got, c.want)) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// outcomeOf returns a sample row as it is published, or else why it is not.
func outcomeOf(v *Verdict, table *change.Table) (text string, isRow bool) {
	if v.Unclear != nil {
		return v.Unclear.Reason, false
	}
	plan, err := transform.New(table, v.Settings)
	if err != nil {
		return err.Error(), false
	}
	row, err := plan.Apply(change.Row{change.NumberValue("1"), change.TextValue("A"), change.TextValue("B")})
	if err != nil {
		return err.Error(), false
	}
	var fields []string
	for at, value := range row {
		fields = append(fields, plan.Table.Columns[at].Name+"="+value.Data)
	}
	return strings.Join(fields, " "), true
}
