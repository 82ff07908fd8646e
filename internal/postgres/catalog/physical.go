package catalog

import (
	"encoding/json"

	"github.com/binwake/binwake/internal/change"
)

// Physical is what a table and its columns are known by whatever their names, and what changes when rows
// change without a record in the WAL. Capture's state stores it.
type Physical struct {
	OID         uint32 `json:"oid"`
	Partitioned bool   `json:"partitioned,omitempty"`
	// File is the relfilenode, which a rewrite or a TRUNCATE replaces.
	File uint32 `json:"file,omitempty"`
	// Width is the highest column number so far. A number is never used twice.
	Width int `json:"width"`
	// Columns follows the definition's.
	Columns    []Attribute `json:"columns"`
	Partitions []Partition `json:"partitions,omitempty"`
	// Full says that the replica identity is the whole row, in each partition if there are any.
	Full bool `json:"full,omitempty"`
	// Membership changes if the table may have been outside the publication for a time.
	Membership string `json:"membership,omitempty"`
}

// Attribute is one column.
type Attribute struct {
	Number   int    `json:"number"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
	// Unsent says that the stream leaves the column out, as it is generated.
	Unsent bool `json:"unsent,omitempty"`
	// Needs has the OIDs of the types in its type that are not built in.
	Needs []uint32 `json:"needs,omitempty"`
	// Labels has the OID and the text of each label of the enums in its type, and Fields the number and the type of
	// each field of the composites. If one of those changes, stored values print in another way.
	Labels []string `json:"labels,omitempty"`
	Fields string   `json:"fields,omitempty"`
}

// Partition is a partition at any depth.
type Partition struct {
	OID    uint32 `json:"oid"`
	Schema string `json:"schema"`
	Name   string `json:"name"`
	File   uint32 `json:"file,omitempty"`
	// Attached is the transaction that made it a partition.
	Attached string `json:"attached"`
	// Born says that it is known to have been one from its creation, and was never rewritten.
	Born bool `json:"born,omitempty"`
}

// Describe returns the Physical of a definition. It is empty if the definition has none, as a published one does not.
func Describe(table *change.Table) *Physical {
	var physical Physical
	_ = json.Unmarshal([]byte(table.Physical), &physical)
	return &physical
}

// String returns the form that change.Table holds.
func (p *Physical) String() string {
	data, _ := json.Marshal(p) // it has only numbers and strings
	return string(data)
}
