package postgres

import (
	"slices"
	"testing"
)

func TestADefinitionCannotCarryMoreThanItsPart(t *testing.T) {
	type part func(*renderer, string) string
	for _, c := range []struct {
		render    part
		good, bad []string
	}{
		{
			(*renderer).expression,
			[]string{`(a + 1)`, `'it''s ); -- \'::text`, `"a)b" || E'\''`, `B'01'`},
			[]string{
				`1), DROP COLUMN a, ADD b int DEFAULT (1`, `1; DROP TABLE t`,
				`1 --`, `/* */ 1`, `$$ ( $$)`, `'a`, `E'\' ( ')`,
			},
		},
		{
			(*renderer).typeName,
			[]string{`timestamp(3) with time zone[]`, `s."a ""b"""`, `numeric(5,-2)`, `interval day to second(2)`, `"char"`},
			[]string{`int, b int`, `int references t`, `int) inherits (t`, `"a" default "b"`, ``},
		},
	} {
		for _, text := range slices.Concat(c.good, c.bad) {
			var w renderer
			c.render(&w, text)
			if (w.err == nil) != slices.Contains(c.good, text) {
				t.Errorf("%s gives %v", text, w.err)
			}
		}
	}
}
