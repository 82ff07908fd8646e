package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/capture/scramble"
	"github.com/binwake/binwake/internal/change"
)

// scramble replaces a column's values by others of their form. The column keeps its type and its indexes.
func (p *Plan) scramble(at int, key string) error {
	c := &p.Table.Columns[at]
	if p.origins[at].shard != "" {
		return errShardColumn(c.Name)
	}
	mask, err := scramble.New(key, *c)
	if err != nil {
		return err
	}
	if err := p.unprefix(c); err != nil {
		return err
	}
	// These would give away a value, or have the target compute one in the clear.
	native := &c.Native
	native.Generated = ""
	native.Stored = false
	native.Missing = nil
	if native.Default != nil && !native.Default.Now {
		native.Default = nil
	}
	// A domain's condition is about the values as they were.
	checks := func(t change.UserType) bool {
		return t.Kind == change.DomainType && strings.Contains(t.Definition, "CHECK")
	}
	if slices.ContainsFunc(native.Types, checks) {
		native.Declared = ""
		native.Cast = ""
		native.Types = nil
	}
	p.origins[at].scrambles = append(p.origins[at].scrambles, mask)
	p.convert(at, mask.Apply)
	return nil
}

// unprefix ends the uniqueness of a column's prefixes, as only whole values stay distinct.
func (p *Plan) unprefix(c *change.Column) error {
	t := p.Table
	for i := range t.Indexes {
		index := &t.Indexes[i]
		at := slices.Index(index.Columns(), c.Name)
		switch {
		case at < 0 || !index.IsUnique() || index.Parts[at].Prefix == 0:
		case 0 < c.Length && c.Length <= shortText:
			index.Parts[at].Prefix = 0
		case slices.Contains(t.Key, c.Name):
			return fmt.Errorf("the key has only a prefix of the long column %s, which would not stay unique if it were scrambled",
				c.Name)
		default:
			index.Kind = change.Plain
		}
	}
	return nil
}

// Scrambles reports whether a column of the source is published under a mask with a scramble_key.
func (p *Plan) Scrambles(column string) bool {
	at := p.position(column)
	return at >= 0 && len(p.origins[at].scrambles) > 0
}

// ReadsOtherwise reports whether the transforms may make something else of a value than they did
// under the earlier type of its column.
func (p *Plan) ReadsOtherwise(was, now *change.Column) bool {
	otherLetters := was.Native.Charset != now.Native.Charset && p.Scrambles(now.Name)
	return was.Scale != now.Scale || was.Type != now.Type || otherLetters
}
