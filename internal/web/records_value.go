package web

import (
	"bytes"
	"encoding/json"
	"math"
)

const (
	// shownRunes is how much of a value, or of its changed part, is shown unasked.
	shownRunes = 300
	// contextRunes is how much is shown on each side of a change in a long value.
	contextRunes = 60
)

// field is one column of a record. A side is nil where the record has none.
type field struct {
	Name    string `json:"name"`
	Before  *value `json:"before"`
	After   *value `json:"after"`
	Changed bool   `json:"changed"`
}

// value is one side of a field, as text without JSON's escapes. Change is the part that the other side lacks.
type value struct {
	Null bool `json:"null,omitempty"`

	Lead   string `json:"lead"`
	Change string `json:"change"`
	Tail   string `json:"tail"`
	// Cut says that an ellipsis stands for some of its Length characters.
	Cut    bool `json:"cut,omitempty"`
	Length int  `json:"length"`
}

func fieldOf(m member, whole bool) field {
	before, beforeText := decodeValue(m.before)
	after, afterText := decodeValue(m.after)
	f := field{Name: m.name, Before: before, After: after}
	f.Changed = before != nil && after != nil && !bytes.Equal(m.before, m.after)
	if !f.Changed {
		before.fillUnchanged(beforeText, whole)
		after.fillUnchanged(afterText, whole)
		return f
	}
	lead, tail := commonEnds(beforeText, afterText)
	before.fill(beforeText, lead, tail, whole)
	after.fill(afterText, lead, tail, whole)
	return f
}

func decodeValue(raw json.RawMessage) (*value, []rune) {
	var text string
	switch {
	case raw == nil:
		return nil, nil
	case string(raw) == "null":
		return &value{Null: true}, nil
	case json.Unmarshal(raw, &text) == nil:
		return &value{}, []rune(text)
	}
	return &value{}, []rune(string(raw))
}

// commonEnds counts the characters with which two texts both begin, and then those with which both end.
func commonEnds(a, b []rune) (lead, tail int) {
	shorter := min(len(a), len(b))
	for lead < shorter && a[lead] == b[lead] {
		lead++
	}
	for lead+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return lead, tail
}

// fillUnchanged does nothing for a side that is nil.
func (v *value) fillUnchanged(text []rune, whole bool) {
	if v == nil {
		return
	}
	v.Length = len(text)
	if whole {
		v.Lead = string(text)
	} else {
		v.Lead, v.Cut = opening(text, shownRunes)
	}
}

// fill divides a text after its lead and before its tail.
func (v *value) fill(text []rune, lead, tail int, whole bool) {
	v.Length = len(text)
	most, around := shownRunes, contextRunes
	if whole || len(text) <= shownRunes {
		most, around = math.MaxInt, math.MaxInt
	}
	var leadCut, changeCut, tailCut bool
	v.Lead, leadCut = ending(text[:lead], around)
	v.Change, changeCut = opening(text[lead:len(text)-tail], most)
	v.Tail, tailCut = opening(text[len(text)-tail:], around)
	v.Cut = leadCut || changeCut || tailCut
}

func opening(text []rune, most int) (_ string, cut bool) {
	if len(text) <= most {
		return string(text), false
	}
	return string(text[:most]) + "…", true
}

func ending(text []rune, most int) (_ string, cut bool) {
	if len(text) <= most {
		return string(text), false
	}
	return "…" + string(text[len(text)-most:]), true
}
