package catalog

import (
	"fmt"
	"slices"
)

// Gap is why a publication does not carry all of a table's changes.
type Gap int

// The gaps.
const (
	NoGap         Gap = iota
	Unlogged          // the table or a partition is unlogged or foreign
	NoPublication     // it does not exist
	Unlisted
	FewOperations // it lacks inserts, updates or deletes
	NotViaRoot    // it has a partitioned table's changes under the partitions' names
	Filtered      // by a list of columns or a condition
)

// publication is a row of pg_publication.
type publication struct {
	OID       string
	Version   string
	AllTables bool   `json:"puballtables"`
	Inserts   bool   `json:"pubinsert"`
	Updates   bool   `json:"pubupdate"`
	Deletes   bool   `json:"pubdelete"`
	ViaRoot   bool   `json:"pubviaroot"`
	Generated string `json:"pubgencols"`
}

// listing is a row of pg_publication_rel.
type listing struct {
	OID       string
	Columns   any `json:"prattrs"`
	Condition any `json:"prqual"`
}

func (p *publication) gap(t *table) Gap {
	switch {
	case t.Unlogged || slices.ContainsFunc(t.Partitions, func(p partition) bool { return p.Unlogged }):
		return Unlogged
	case p == nil:
		return NoPublication
	case !p.AllTables && t.Listed == nil && t.SchemaListed == "":
		return Unlisted
	case !p.Inserts || !p.Updates || !p.Deletes:
		return FewOperations
	case t.Partitioned && !p.ViaRoot:
		return NotViaRoot
	case t.Listed != nil && (t.Listed.Columns != nil || t.Listed.Condition != nil):
		return Filtered
	}
	return NoGap
}

// membership names the catalog's rows that make a table a member. Leaving and joining again makes new ones.
func (p *publication) membership(t *table) string {
	switch {
	case p == nil:
		return ""
	case t.Listed != nil:
		return fmt.Sprintf("%s.%s.%s", p.OID, p.Version, t.Listed.OID)
	}
	return fmt.Sprintf("%s.%s.%s", p.OID, p.Version, t.SchemaListed)
}

// sends reports whether the stream has a column's values.
func (p *publication) sends(c *column) bool {
	return c.Generated == "" || c.Generated == stored && p != nil && p.Generated == stored
}
