package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
)

// Transform is one step in a table's list. One of its fields is set.
//
// Its JSON, and a Mask's, go into a digest that capture stores. So a new field needs the JSON option
// omitempty, or an upgrade would have every transformed table read again.
type Transform struct {
	Mask   *Mask             `yaml:"mask,omitempty"`
	Rename map[string]string `yaml:"rename,omitempty"`
	Drop   Columns           `yaml:"drop,omitempty"`
	Cast   map[string]string `yaml:"cast,omitempty"`
	// Add and Header give each row a column, and each record a header, of fixed text.
	Add    map[string]string `yaml:"add,omitempty"`
	Header map[string]string `yaml:"header,omitempty"`
	// Filter is an expression that holds for the rows to keep.
	Filter  string          `yaml:"filter,omitempty"`
	Route   *Route          `yaml:"route,omitempty"`
	Flatten *format.Flatten `yaml:"flatten,omitempty"`
	Outbox  *format.Outbox  `yaml:"outbox,omitempty"`
	Shard   *Shard          `yaml:"shard,omitempty" json:",omitempty"`
}

// Renames lists what Rename holds, in order.
func (t Transform) Renames() []change.Rename {
	var renames []change.Rename
	for _, from := range slices.Sorted(maps.Keys(t.Rename)) {
		renames = append(renames, change.Rename{From: from, To: t.Rename[from]})
	}
	return renames
}

// Mask replaces values with Value, with their hash under HashKey, with others of their form under ScrambleKey,
// or else with NULL.
type Mask struct {
	Columns Columns `yaml:"columns"`
	Value   *string `yaml:"value,omitempty"`
	HashKey Secret  `yaml:"hash_key,omitempty"`

	ScrambleKey Secret `yaml:"scramble_key,omitempty" json:",omitempty"`
}

// Route renames a topic whose whole name matches a regular expression.
type Route struct {
	Match string `yaml:"match"`
	// Topic may refer to the expression's groups as $1.
	Topic string `yaml:"topic"`
}

// routePatterns holds each Match once it is compiled, as many tables may share one.
var routePatterns sync.Map

func (r *Route) pattern() (*regexp.Regexp, error) {
	if known, ok := routePatterns.Load(r.Match); ok {
		return known.(*regexp.Regexp), nil
	}
	whole, err := regexp.Compile(`^(?:` + r.Match + `)$`)
	if err == nil {
		routePatterns.Store(r.Match, whole)
	}
	return whole, err
}

var groupReference = regexp.MustCompile(`\$(\d+)`)

// replacement puts group numbers in braces, or Go would take $1_x for a group named 1_x.
func (r *Route) replacement() string { return groupReference.ReplaceAllString(r.Topic, `$${$1}`) }

// CastTypes is what a column can be cast to.
var CastTypes = []string{"string", "boolean", "int8", "int16", "int32", "int64", "float32", "float64"}

// minHashKey keeps a key from being guessed, which would let anyone try values against the hashes.
const minHashKey = 16

func checkTransforms(check *Checker, path string, steps []Transform) {
	for i, step := range steps {
		kinds := []bool{step.Mask != nil, len(step.Rename) > 0, len(step.Drop) > 0, len(step.Cast) > 0, len(step.Add) > 0,
			len(step.Header) > 0, step.Filter != "", step.Route != nil, step.Flatten != nil, step.Outbox != nil,
			step.Shard != nil}
		check.That(len(slices.DeleteFunc(kinds, func(set bool) bool { return !set })) == 1, path,
			"has an entry that is empty or holds several transforms; "+
				"start each with a dash, and write flatten: {} for one without settings")
		reshapes := func(later Transform) bool { return later.Flatten != nil || later.Outbox != nil }
		check.That(!reshapes(step) || !slices.ContainsFunc(steps[i+1:], reshapes), path,
			"has more than one flatten or outbox; keep one")
		step.check(check, path)
	}
}

func (t Transform) check(check *Checker, path string) {
	t.Drop.check(check, path+".drop")
	if m := t.Mask; m != nil {
		m.Columns.check(check, path+".mask.columns")
		check.That(len(m.Columns) > 0, path+".mask.columns", "is missing; list the columns to mask")
		check.That(m.Value == nil || m.HashKey == "", path+".mask", "has both value and hash_key; keep one")
		check.That(m.HashKey == "" || len(m.HashKey) >= minHashKey, path+".mask.hash_key",
			"is short enough to guess; use 16 or more random characters")
		check.That(m.ScrambleKey == "" || m.Value == nil && m.HashKey == "", path+".mask",
			"has scramble_key beside value or hash_key; keep one")
		check.That(m.ScrambleKey == "" || len(m.ScrambleKey) >= minHashKey, path+".mask.scramble_key",
			"is short enough to guess; use 16 or more random characters")
	}
	if t.Shard != nil {
		t.Shard.complete(check, path+".shard")
	}
	for _, column := range slices.Sorted(maps.Keys(t.Cast)) {
		check.That(slices.Contains(CastTypes, t.Cast[column]), path+".cast."+column,
			"is not a type; use one of "+strings.Join(CastTypes, ", "))
	}
	check.That(!slices.Contains(slices.Collect(maps.Values(t.Rename)), ""), path+".rename",
		"lacks a new name; write it as {old: new}")
	if r := t.Route; r != nil && check.affords(path+".route.match", r.Match) {
		if _, err := r.pattern(); err != nil {
			check.Fail(path+".route.match", "is not a regular expression in Go's syntax ("+err.Error()+"); correct it")
		}
		check.That(r.Match != "" && r.Topic != "", path+".route", "needs match and topic; give both")
	}
	if t.Flatten != nil {
		t.Flatten.Complete(check, path+".flatten")
	}
	if t.Outbox != nil {
		t.Outbox.Complete(check, path+".outbox")
	}
}
