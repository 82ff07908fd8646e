package pgtext

import (
	"errors"
	"testing"

	"github.com/binwake/binwake/internal/change"
)

func TestTextBecomesOneValueAndComesBack(t *testing.T) {
	list := func(data string) change.Value { return change.Value{Kind: change.List, Data: data} }
	array := func(element change.Type) change.Column { return change.Column{Type: change.Array, Element: element} }
	cases := []struct {
		column change.Column
		text   string
		want   change.Value
		back   string
	}{
		{change.Column{Type: change.Boolean}, "t", change.BoolValue(true), "true"},
		{change.Column{Type: change.Double}, "-0", change.NumberValue("-0"), "-0"},
		{change.Column{Type: change.Decimal}, "NaN", change.Value{Kind: change.NonFinite, Data: "NaN"}, "NaN"},
		{change.Column{Type: change.Binary}, `\x00ff`, change.BytesValue("\x00\xff"), `\x00ff`},
		{change.Column{Type: change.Time, Scale: 3}, "24:00:00", change.TextValue("24:00:00.000"), "24:00:00.000"},
		{change.Column{Type: change.Timestamp, Scale: 6}, "-infinity", change.TextValue("-infinity"), "-infinity"},
		{
			change.Column{Type: change.Timestamp, Scale: 3}, "0001-12-31 23:59:59.5+00 BC",
			change.TextValue("0001-12-31 23:59:59.500 BC"), "0001-12-31 23:59:59.500 BC",
		},
		{array(change.Integer), "{}", list("[]"), "{}"},
		{array(change.Integer), "{{1,NULL},{3,4}}", list("[[1,null],[3,4]]"), `{{"1",NULL},{"3","4"}}`},
		{array(change.Integer), "[0:1]={1,2}", change.TextValue("[0:1]={1,2}"), "[0:1]={1,2}"},
		{array(change.String), `{"NULL","","a\"\\,}"}`, list(`["NULL","","a\"\\,}"]`), `{"NULL","","a\"\\,}"}`},
		{array(change.Binary), `{"\\x00"}`, list(`[{"base64":"AA=="}]`), `{"\\x00"}`},
	}
	for _, c := range cases {
		got, err := Parser(&c.column)(c.text)
		if err != nil || got != c.want {
			t.Errorf("%s gives %#v, %v; want %#v", c.text, got, err, c.want)
		}
		back, err := Format(&c.column, got)
		if err != nil || back != c.back {
			t.Errorf("%s comes back as %s, %v; want %s", c.text, back, err, c.back)
		}
	}
}

func TestBrokenArraysAreRefused(t *testing.T) {
	parse := Parser(&change.Column{Type: change.Array, Element: change.Integer})
	for _, text := range []string{"", "{", "{1", `{"1`, "{1}}", "{,}", "{x}", `{"1\`} {
		if _, err := parse(text); !errors.Is(err, ErrForm) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
