package catalog

import (
	"fmt"

	"github.com/binwake/binwake/internal/change"
)

// types holds, by their OIDs, the types that some tables need.
type types map[uint32]*pgType

type pgType struct {
	Schema, Name, Quoted string
	// Kind is typtype.
	Kind      string
	Delimiter string
	// Base and Modifier are a domain's. Range is a range's subtype, or a multirange's range.
	Base, Element, Range  uint32
	Modifier              int32
	Extension, Definition string
	Labels                []struct {
		OID  uint32
		Text string
	}
	Fields []struct {
		change.TypeField
		Number int
		Type   uint32
	}
}

const (
	builtInSchema = "pg_catalog"
	// header is what a modifier counts beyond a length or a precision.
	header       = 4
	microseconds = 6
)

// builtIn holds the types that have a logical type of their own. Any other is a String.
var builtIn = map[string]change.Column{
	"bool":        {Type: change.Boolean},
	"int2":        {Type: change.Integer, Bits: 16},
	"int4":        {Type: change.Integer, Bits: 32},
	"int8":        {Type: change.Integer, Bits: 64},
	"oid":         {Type: change.Integer, Bits: 32, Unsigned: true},
	"numeric":     {Type: change.Decimal},
	"float4":      {Type: change.Float},
	"float8":      {Type: change.Double},
	"date":        {Type: change.Date},
	"time":        {Type: change.Time, Scale: microseconds},
	"timestamp":   {Type: change.DateTime, Scale: microseconds},
	"timestamptz": {Type: change.Timestamp, Scale: microseconds},
	"varchar":     {Type: change.String},
	"bpchar":      {Type: change.String},
	"bytea":       {Type: change.Binary},
	"json":        {Type: change.JSON},
	"jsonb":       {Type: change.JSON},
}

var userKinds = map[string]change.UserTypeKind{
	"e": change.EnumType, "d": change.DomainType, "c": change.CompositeType, "r": change.RangeType,
	"b": change.ExtensionType,
}

// underDomains returns the type that a domain comes down to, and the modifier that applies to it.
func (all types) underDomains(oid uint32, modifier int32) (*pgType, int32) {
	t := all[oid]
	for t.Base != 0 {
		modifier = max(modifier, t.Modifier)
		t = all[t.Base]
	}
	return t, modifier
}

// column returns a column of a type, without a name.
func (all types) column(oid uint32, modifier int32) change.Column {
	t, modifier := all.underDomains(oid, modifier)
	c := t.scalar(modifier)
	// An array whose elements have commas in them, as a box has, parts them by another character. It stays text.
	if t.Element != 0 && all[t.Element].Delimiter == "," {
		element, modifier := all.underDomains(t.Element, modifier)
		c = element.scalar(modifier)
		c.Element = c.Type
		c.Type = change.Array
	}
	c.Native = change.Native{Engine: change.Postgres, Type: t.Name, Cast: t.Quoted}
	return c
}

func (t *pgType) scalar(modifier int32) change.Column {
	if userKinds[t.Kind] == change.EnumType {
		return change.Column{Type: change.Enum, Members: t.labels()}
	}
	c, known := builtIn[t.Name]
	switch {
	case !known || t.Schema != builtInSchema:
		return change.Column{Type: change.String, Caseless: t.Extension == "citext"}
	case modifier < 0:
	case c.Type == change.String:
		c.Length = int(modifier - header)
	case c.Type.IsTemporal():
		c.Scale = int(modifier)
	case c.Type == change.Decimal:
		// The scale has eleven bits and a sign, so a negative one reads as more than any precision.
		precision, scale := int(modifier-header)>>16, int(modifier-header)&0x7ff
		if scale <= precision {
			c.Length = precision
			c.Scale = scale
		}
	}
	return c
}

func (t *pgType) labels() (labels []string) {
	for _, label := range t.Labels {
		labels = append(labels, label.Text)
	}
	return labels
}

// needs is what one type is made of.
type needs struct {
	types  []change.UserType
	oids   []uint32
	labels []string
	fields string
	seen   map[uint32]bool
}

func (all types) needs(oid uint32) *needs {
	n := &needs{seen: map[uint32]bool{0: true}}
	n.add(all, oid)
	return n
}

func (n *needs) add(all types, oid uint32) {
	t := all[oid]
	if n.seen[oid] || t.Schema == builtInSchema || t.Schema == "information_schema" {
		return
	}
	n.seen[oid] = true
	n.oids = append(n.oids, oid)
	n.add(all, t.Base)
	n.add(all, t.Element)
	n.add(all, t.Range)
	described := change.UserType{
		Name: t.Quoted, Schema: t.Schema, Kind: userKinds[t.Kind], Labels: t.labels(), Definition: t.Definition,
	}
	for _, label := range t.Labels {
		n.labels = append(n.labels, fmt.Sprintf("%d:%s", label.OID, label.Text))
	}
	for _, field := range t.Fields {
		n.add(all, field.Type)
		n.fields += fmt.Sprintf("%d.%d:%d ", oid, field.Number, field.Type)
		described.Fields = append(described.Fields, field.TypeField)
	}
	switch {
	case t.Element != 0 || described.Kind == "": // an array or a multirange comes with the type that it is of
	case t.Extension != "":
		n.types = append(n.types, change.UserType{
			Name: t.Quoted, Schema: t.Schema, Kind: change.ExtensionType, Definition: t.Extension,
		})
	default:
		n.types = append(n.types, described)
	}
}
