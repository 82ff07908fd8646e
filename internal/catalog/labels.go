package catalog

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/sqltext"
)

// suspectLabels notes the labels of an ENUM or SET in which a "?" may be how the catalog shows an emoji.
func suspectLabels(c *change.Column) {
	for i, label := range c.Members {
		if change.CharsetWidth(c.Charset) == 4 && strings.Contains(label, "?") && !slices.Contains(c.Misspelled, i) {
			c.Misspelled = append(c.Misspelled, i)
		}
	}
}

// Respell corrects a table's misspelled labels from rows that hold them. It reads the whole table
// for a label that no row holds, which then stays as it is.
func Respell(ctx context.Context, db dbconn.Querier, table *change.Table) error {
	for i := range table.Columns {
		c := &table.Columns[i]
		for _, member := range slices.Clone(c.Misspelled) {
			label, found, err := readLabel(ctx, db, table.Name, c, member)
			if err != nil {
				return err
			}
			if found {
				c.Spell(member, label)
			}
		}
	}
	return nil
}

func readLabel(ctx context.Context, db dbconn.Querier, table change.Name, c *change.Column, member int) (label string, found bool, err error) {
	number := "CAST(" + sqltext.Ident(c.Name) + " AS UNSIGNED)"
	condition := fmt.Sprint(number, " = ", member+1)
	if c.Type == "set" {
		condition = fmt.Sprint(number, " & ", uint64(1)<<member)
	}
	var stored uint64
	err = dbconn.Each(ctx, db, "/* binwake */ SELECT "+number+", "+sqltext.Ident(c.Name)+" FROM "+sqltext.Table(table)+" WHERE "+condition+" LIMIT 1",
		[]any{&stored, &label}, func() error { found = true; return nil })
	if c.Type == "set" && found {
		// The label is followed by one for each higher bit.
		labels := strings.Split(label, ",")
		label = labels[max(0, len(labels)-bits.OnesCount64(stored>>member))]
	}
	if dbconn.IsMissing(err) || dbconn.Is(err, dbconn.ErrUnknownColumn) {
		return "", false, nil // DDL came in between, and the caller's second look will show it
	}
	return label, found && c.Charset != "binary" && ShownAs(label, c.Members[member]), err
}

// ShownAs reports whether the catalog could show a label as the given text.
func ShownAs(label, shown string) bool {
	plain := func(r rune) rune {
		if r > 0xFFFF || r == '?' {
			return -1
		}
		return r
	}
	return strings.Map(plain, label) == strings.Map(plain, shown)
}
