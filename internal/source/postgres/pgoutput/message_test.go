package pgoutput

import (
	"errors"
	"slices"
	"testing"
)

// update has table 7, an old key of "1" and NULL, and a new row of "22" and an unchanged value.
const update = "U\x00\x00\x00\x07" + "K\x00\x02t\x00\x00\x00\x011n" + "N\x00\x02t\x00\x00\x00\x0222u"

func TestAMessageIsReadWholeOrRefused(t *testing.T) {
	var m Message
	if err := m.Parse(update); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(m.Tables, []uint32{7}) || !slices.Equal(m.Old, []Cell{{Text: "1"}, {Null: true}}) ||
		!slices.Equal(m.New, []Cell{{Text: "22"}, {Unchanged: true}}) {
		t.Errorf("it reads as %+v", m)
	}
	for length := range len(update) {
		if err := m.Parse(update[:length]); !errors.Is(err, ErrMalformed) {
			t.Errorf("its first %d bytes give %v", length, err)
		}
	}
}
