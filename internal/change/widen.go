package change

import "slices"

// SameType reports whether two columns store values in the same way. Display widths do not count.
func (c *Column) SameType(o *Column) bool {
	return c.Type == o.Type && c.Scale == o.Scale && c.Unsigned == o.Unsigned && c.Zerofill == o.Zerofill &&
		(c.Length == o.Length || c.Class() == Integer) &&
		c.Collation == o.Collation && slices.Equal(c.Members, o.Members)
}

// Holds reports whether c's type can store every value of o's, and an ALTER to it changes none.
// Nullability does not count.
func (c *Column) Holds(o *Column) bool {
	if c.Class() != o.Class() {
		return c.Class() == Double && o.Class() == Float && c.Length == 0
	}
	switch c.Class() {
	case Integer:
		if c.Unsigned == o.Unsigned {
			return c.Bits() >= o.Bits()
		}
		return o.Unsigned && c.Bits() > o.Bits()
	case Decimal:
		return c.Scale >= o.Scale && c.Length-c.Scale >= o.Length-o.Scale && (o.Unsigned || !c.Unsigned)
	case Float, Double:
		return (c.Length == 0 || c.Length >= o.Length && o.Length > 0 && c.Scale == o.Scale) && (o.Unsigned || !c.Unsigned)
	case Bit:
		return c.Length >= o.Length
	case Temporal:
		return c.Type == o.Type && c.Scale >= o.Scale
	case String:
		// CHAR drops trailing spaces.
		return c.spells(o) && (c.Type != "char" || o.Type == "char") && c.hasRoomFor(o)
	case Enum:
		missing := func(label string) bool { return !slices.Contains(c.Members, label) }
		return c.spells(o) && !slices.ContainsFunc(o.Members, missing)
	case Set:
		// A set's text lists its labels in the order of the definition.
		return c.spells(o) && len(c.Members) >= len(o.Members) && slices.Equal(c.Members[:len(o.Members)], o.Members)
	case Binary:
		if c.Type == "varbinary" || c.blobBytes() > 0 {
			return c.hasRoomFor(o) && (o.Length > 0 || o.blobBytes() > 0)
		}
		return c.Type == o.Type && (c.Length == o.Length || c.Type == "vector" && c.Length > o.Length)
	case Geometry:
		return (c.Type == o.Type || c.Type == "geometry") && (c.SRID == nil || o.SRID != nil && *c.SRID == *o.SRID)
	}
	return c.Type == o.Type
}

func (c *Column) spells(o *Column) bool {
	return c.Charset == o.Charset || c.Charset == "utf8mb4" && o.Charset != "binary"
}

// hasRoomFor compares lengths, which TEXT and BLOB types count in bytes and the others in characters.
func (c *Column) hasRoomFor(o *Column) bool {
	widest := int64(1)
	if c.Class() == String {
		widest = int64(CharsetWidth(c.Charset))
	}
	switch {
	case c.blobBytes() == 0:
		return o.blobBytes() == 0 && c.Length >= o.Length
	case o.blobBytes() == 0:
		return c.blobBytes() >= int64(o.Length)*widest
	case c.Charset == o.Charset || o.Charset == "utf8mb3" || c.Type == "longtext":
		return c.blobBytes() >= o.blobBytes()
	}
	return c.blobBytes() >= o.blobBytes()*widest
}

func (c *Column) blobBytes() int64 {
	switch c.Type {
	case "tinytext", "tinyblob":
		return 1<<8 - 1
	case "text", "blob":
		return 1<<16 - 1
	case "mediumtext", "mediumblob":
		return 1<<24 - 1
	case "longtext", "longblob":
		return 1<<32 - 1
	}
	return 0
}

// MaxBytes is the size of the longest value of a text or binary column.
func (c *Column) MaxBytes() int64 {
	return max(c.blobBytes(), int64(c.Length)*int64(CharsetWidth(c.Charset)))
}

// CharsetWidth is the most bytes that a character takes in one of MySQL's character sets.
func CharsetWidth(charset string) int {
	switch charset {
	case "utf8mb4", "utf16", "utf16le", "utf32", "gb18030":
		return 4
	case "utf8mb3", "ujis", "eucjpms":
		return 3
	case "ucs2", "big5", "sjis", "cp932", "euckr", "gb2312", "gbk":
		return 2
	}
	return 1
}
