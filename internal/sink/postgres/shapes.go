package postgres

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// Two types of one name need not be alike: the source can replace a domain, and a composite's values go by the places
// of its fields. The server would round or misplace such values without a word.

var afterBase = regexp.MustCompile(`(?s) (COLLATE |DEFAULT |CONSTRAINT |NOT NULL).*`)

// shape is what a type does with a value: a domain's base, or a composite's fields. Other types have none.
func shape(t change.UserType) string {
	if t.Kind == change.DomainType {
		return afterBase.ReplaceAllString(t.Definition, "")
	}
	var fields []string
	for _, f := range t.Fields {
		declared, _, _ := strings.Cut(f.Declared, " COLLATE ")
		fields = append(fields, f.Name+" "+declared)
	}
	return strings.Join(fields, ", ")
}

// firstUnlike is the place among one column's types of the first that has another shape in the other column, or -1.
func firstUnlike(c, o *change.Column) int {
	return slices.IndexFunc(c.Native.Types, func(t change.UserType) bool {
		namesake := findType(o.Native.Types, t.Name)
		return namesake != nil && shape(*namesake) != shape(t)
	})
}

func hasUnlikeType(c, o *change.Column) bool { return firstUnlike(c, o) >= 0 }

// unlikeTypes returns the target's types that have to make way for the source's: an unlike one, and those that may
// be made of it.
func unlikeTypes(have, want *change.Column) []change.UserType {
	first := firstUnlike(have, want)
	if first < 0 {
		return nil
	}
	unlike := have.Native.Types[first]
	return slices.DeleteFunc(slices.Clone(have.Native.Types[first:]), func(t change.UserType) bool {
		return t.Name != unlike.Name && shape(t) == "" || findType(want.Native.Types, t.Name) == nil
	})
}

// setAside frees a type's name, and leaves the type to the other tables that use it.
func setAside(t change.UserType) string {
	return fmt.Sprintf("ALTER TYPE %s RENAME TO old_%08x", t.Name, crc32.ChecksumIEEE([]byte(t.Name+shape(t))))
}

// underDomains is a column's type as the innermost of its domains declares it.
func underDomains(c *change.Column) string {
	declared := c.Native.Declared
	for _, t := range slices.Backward(c.Native.Types) {
		if t.Kind == change.DomainType && t.Name == declared {
			declared = shape(t)
		}
	}
	return declared
}
