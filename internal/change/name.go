package change

import (
	"cmp"
)

// Name identifies a table.
type Name struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

// String is database.table. A plain topic is a table without a database.
func (n Name) String() string {
	if n.Database == "" {
		return n.Table
	}
	return n.Database + "." + n.Table
}

// Compare orders names by database, then table.
func (n Name) Compare(o Name) int {
	return cmp.Or(cmp.Compare(n.Database, o.Database), cmp.Compare(n.Table, o.Table))
}
