package postgres

import (
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/source/postgres/pgoutput"
)

// fit works out what a table was when the server described it, which was after old and before shown.
// It has only the constraints that both have: the rows that meet a new one may be yet to come.
func fit(old, shown catalog.Entry, r *relation) (then catalog.Entry, certain bool) {
	numbers, certain := columnNumbers(old.Physical, shown.Physical, len(r.Columns))
	if !certain || shown.Gap == catalog.Filtered {
		return then, false
	}
	then = catalog.Entry{Table: old.Table.Clone(), Physical: new(*old.Physical)}
	then.Table.Columns = nil
	then.Physical.Columns = nil
	then.Physical.Full = old.Physical.Full && r.staysFull(old.Physical)
	sent := r.Columns
	for _, number := range numbers {
		c, attribute := column(old, number)
		if c == nil || !attribute.Unsent {
			c, attribute = fitColumn(old, shown, number, sent[0])
			sent = sent[1:]
		}
		if c == nil || then.Table.Column(c.Name) != nil {
			return then, false
		}
		then.Table.Columns = append(then.Table.Columns, *c)
		then.Physical.Columns = append(then.Physical.Columns, attribute)
		then.Physical.Width = max(then.Physical.Width, number)
	}
	then.Table.Indexes = commonIndexes(old, shown, then)
	certain = fitPartitions(then.Physical, shown.Physical, r.arrived) &&
		slices.Equal(numbersOf(then, then.Table.NaturalKey()), numbersOf(old, old.Table.NaturalKey()))
	then.Table.Physical = then.Physical.String()
	return then, certain
}

// column returns a copy of the column of a number, or nil.
func column(e catalog.Entry, number int) (*change.Column, catalog.Attribute) {
	at := slices.IndexFunc(e.Physical.Columns, func(a catalog.Attribute) bool { return a.Number == number })
	if at < 0 {
		return nil, catalog.Attribute{}
	}
	return new(e.Table.Columns[at]), e.Physical.Columns[at]
}

// numbersOf returns the numbers of some columns, and 0 for an expression.
func numbersOf(e catalog.Entry, names []string) []int {
	numbers := make([]int, len(names))
	for i, name := range names {
		if at := e.Table.Position(name); at >= 0 {
			numbers[i] = e.Physical.Columns[at].Number
		}
	}
	return numbers
}

// columnNumbers returns the columns that a table had when the server sent so many. Columns keep their order and
// new ones come last, so the count often leaves one choice. Names prove nothing, as any column may have had any.
func columnNumbers(old, shown *catalog.Physical, sent int) (numbers []int, certain bool) {
	var all, lasting, added []int
	extra, dropped := sent, 0
	for _, a := range old.Columns {
		at := slices.IndexFunc(shown.Columns, func(b catalog.Attribute) bool { return b.Number == a.Number })
		all = append(all, a.Number)
		switch {
		case at >= 0 && shown.Columns[at].Unsent != a.Unsent:
			return nil, false
		case a.Unsent:
			lasting = append(lasting, a.Number)
		case at >= 0:
			lasting = append(lasting, a.Number)
			extra--
		default:
			dropped++
		}
	}
	for _, a := range shown.Columns {
		if a.Number > old.Width && !a.Unsent {
			added = append(added, a.Number)
		}
	}
	switch {
	case extra == 0:
		return lasting, true
	case extra < 0 || len(added) != shown.Width-old.Width: // some came and went, or are generated
		return nil, false
	case extra == dropped+len(added):
		return append(all, added...), true
	case dropped == 0 && extra < len(added):
		return append(all, added[:extra]...), true
	}
	return nil, false
}

// fitColumn returns the column of a number under the name and the type that were sent, or nil
// if neither entry has it so.
func fitColumn(old, shown catalog.Entry, number int, sent pgoutput.Column) (*change.Column, catalog.Attribute) {
	before, was := column(old, number)
	after, is := column(shown, number)
	c, attribute := before, was
	switch {
	case before != nil && hasType(was, sent):
		if after != nil && hasType(is, sent) {
			if !keepsValues(was, is) {
				return nil, attribute
			}
			c.Members = after.Members
			c.Native.Types = after.Native.Types
			attribute = is
		}
		c.Nullable = c.Nullable || after != nil && after.Nullable
	case after != nil && hasType(is, sent) && keepsFiles(old.Physical, shown.Physical):
		c, attribute = after, is
		c.Nullable = c.Nullable || before != nil && before.Nullable || before == nil && c.Native.Missing == nil
	default:
		return nil, attribute
	}
	c.Name = sent.Name
	return c, attribute
}

// commonIndexes returns the old indexes that the catalog still has, with the names that their columns had in between.
func commonIndexes(old, shown, then catalog.Entry) (common []change.Index) {
	for _, x := range old.Table.Clone().Indexes {
		numbers := numbersOf(old, x.Columns())
		lasts := slices.ContainsFunc(shown.Table.Indexes, func(y change.Index) bool {
			sameParts := slices.Equal(numbers, numbersOf(shown, y.Columns())) &&
				(x.Name == y.Name || !slices.Contains(numbers, 0))
			return sameParts && x.IsUnique() == y.IsUnique() && x.Deferrable == y.Deferrable
		})
		if !lasts {
			continue
		}
		for i, number := range numbers {
			if c, _ := column(then, number); c != nil {
				x.Parts[i].Column = c.Name
			}
		}
		common = append(common, x)
	}
	return common
}

// fitPartitions takes in the new partitions whose rows have come, so that it shows if they go again. It reports
// false if one has gone already.
func fitPartitions(then, shown *catalog.Physical, arrived []uint32) bool {
	for _, oid := range arrived {
		if partition(then, oid) != nil {
			continue
		}
		if partition(shown, oid) == nil {
			return false
		}
		gained := *partition(shown, oid)
		if slices.Contains(unproven(newPartitions(then, shown)), gained) {
			gained.Attached = "" // which differs from the catalog's, and so causes a resync
		}
		then.Partitions = slices.Concat(then.Partitions, []catalog.Partition{gained})
	}
	return true
}
