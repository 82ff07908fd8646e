package change

import (
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Name identifies a table.
type Name struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

func (n Name) String() string { return n.Database + "." + n.Table }

// Compare orders names by database, then table.
func (n Name) Compare(o Name) int {
	return cmp.Or(cmp.Compare(n.Database, o.Database), cmp.Compare(n.Table, o.Table))
}

// SameName reports whether MySQL takes two names of columns or indexes for one. It lowers their
// letters, where Unicode's case folding would also take ſ for s.
func SameName(a, b string) bool {
	for a != "" && b != "" {
		left, leftSize := utf8.DecodeRuneInString(a)
		right, rightSize := utf8.DecodeRuneInString(b)
		if left != right && unicode.ToLower(left) != unicode.ToLower(right) {
			return false
		}
		a, b = a[leftSize:], b[rightSize:]
	}
	return a == b
}

// ContainsName reports whether a list of column names holds one, in any case.
func ContainsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return SameName(n, name) })
}
