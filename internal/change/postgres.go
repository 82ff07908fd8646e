package change

// Postgres is the engine of PostgreSQL.
const Postgres Engine = "postgres"

// UserType is a type that is not built into PostgreSQL, with what it takes to create it.
type UserType struct {
	// Name is quoted and has its schema. Schema is not quoted.
	Name   string       `json:"name"`
	Schema string       `json:"schema"`
	Kind   UserTypeKind `json:"kind"`
	Labels []string     `json:"labels,omitempty"`
	Fields []TypeField  `json:"fields,omitempty"`
	// Definition is what follows a domain's AS, what stands in a range's parentheses, or an extension's name.
	Definition string `json:"definition,omitempty"`
}

// UserTypeKind is what sort of type a UserType is.
type UserTypeKind string

// The kinds of UserType.
const (
	EnumType      UserTypeKind = "enum"
	DomainType    UserTypeKind = "domain"
	CompositeType UserTypeKind = "composite"
	RangeType     UserTypeKind = "range"
	// ExtensionType has no Definition if it is a base type that belongs to no extension.
	ExtensionType UserTypeKind = "extension"
)

// TypeField is one field of a composite type. Declared includes its collation.
type TypeField struct {
	Name     string `json:"name"`
	Declared string `json:"declared"`
}
