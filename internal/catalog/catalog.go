// Package catalog reads what a server says about itself and its tables.
//
// It only reads, and needs no privilege but SELECT.
package catalog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/ddl"
	"github.com/binwake/binwake/internal/sqltext"
)

// Server is a server's version and the defaults that give a definition its meaning.
type Server struct {
	ddl.Server
	// Collations holds every collation's name by its number.
	Collations map[uint16]string
}

// Describe asks a server what it is.
func Describe(ctx context.Context, db dbconn.Querier) (*Server, error) {
	s := &Server{Collations: map[uint16]string{}}
	var version string
	if err := db.QueryRowContext(ctx, "SELECT VERSION(), @@lower_case_table_names > 0").Scan(&version, &s.FoldsNames); err != nil {
		return nil, err
	}
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return nil, fmt.Errorf("the server calls its version %q, which is neither MySQL's nor MariaDB's form", version)
	}
	s.Version, s.MariaDB = major*10000+minor*100+patch, strings.Contains(version, "MariaDB")
	s.DefaultCollations = map[string]string{}
	query := "SELECT collation_name, id, is_default FROM information_schema.collations"
	if s.MariaDB && s.Version >= 101000 {
		query = "SELECT full_collation_name, id, is_default FROM information_schema.collation_character_set_applicability"
	}
	rows, err := dbconn.Texts(ctx, db, query)
	for _, row := range rows {
		name := ddl.Canonical(row[0])
		id, _ := strconv.ParseUint(row[1], 10, 16)
		if s.Collations[uint16(id)] = name; row[2] == "Yes" {
			s.DefaultCollations[ddl.CharsetOf(name)] = name
		}
	}
	return s, err
}

// Databases returns each database's default collation.
func (s *Server) Databases(ctx context.Context, db dbconn.Querier) (map[string]string, error) {
	rows, err := dbconn.Texts(ctx, db, "SELECT schema_name, default_collation_name FROM information_schema.schemata")
	databases := map[string]string{}
	for _, row := range rows {
		databases[s.Fold(change.Name{Database: row[0]}).Database] = ddl.Canonical(row[1])
	}
	return databases, err
}

// Tables lists the base tables that the user can see, in order.
func (s *Server) Tables(ctx context.Context, db dbconn.Querier) ([]change.Name, error) {
	rows, err := dbconn.Texts(ctx, db, "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE'")
	names := make([]change.Name, len(rows))
	for i, row := range rows {
		names[i] = s.Fold(change.Name{Database: row[0], Table: row[1]})
	}
	slices.SortFunc(names, change.Name.Compare)
	return names, err
}

// UnreadableError says that a table exists, but has a definition that binwake cannot represent.
type UnreadableError struct {
	Name  change.Name
	Cause error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("table %s has a definition that binwake cannot read: %v", e.Name, e.Cause)
}

// Table returns a base table's definition, or nil if there is none of that name.
func (s *Server) Table(ctx context.Context, db dbconn.Querier, name change.Name) (*change.Table, error) {
	rows, err := dbconn.Texts(ctx, db, "SHOW CREATE TABLE "+sqltext.Table(name))
	// The statement also answers for a view, and for one of MariaDB's sequences.
	if dbconn.IsMissing(err) || err == nil && (!strings.HasPrefix(rows[0][1], "CREATE TABLE") || strings.HasSuffix(rows[0][1], " SEQUENCE=1")) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	table, err := ddl.ParseTable(&s.Server, name, rows[0][1])
	if err != nil {
		return nil, &UnreadableError{name, err}
	}
	for i := range table.Columns {
		if err := s.respell(ctx, db, name, &table.Columns[i]); err != nil {
			return nil, err
		}
	}
	return table, nil
}

// Exists reports whether a table or view of that name exists.
func Exists(ctx context.Context, db dbconn.Querier, name change.Name) (bool, error) {
	_, err := dbconn.Texts(ctx, db, "SELECT 1 FROM "+sqltext.Table(name)+" LIMIT 0")
	if dbconn.IsMissing(err) {
		return false, nil
	}
	return err == nil, err
}

// respell recovers the labels of an ENUM or SET in which the catalog shows an emoji as "?".
// A recursive query stores each ordinal in a column of that same type, and reads its label back.
func (s *Server) respell(ctx context.Context, db dbconn.Querier, name change.Name, c *change.Column) error {
	doubtful := func(label string) bool { return strings.Contains(label, "?") }
	if change.CharsetWidth(c.Charset) < 4 || !slices.ContainsFunc(c.Members, doubtful) {
		return nil
	}
	members, spelled := slices.Clone(c.Members), s.Version >= 80000
	for i := 0; i < len(members) && spelled; i++ {
		if !doubtful(members[i]) {
			continue
		}
		ordinal := uint64(i + 1)
		if c.Type == "set" {
			ordinal = 1 << i
		}
		rows, err := dbconn.Texts(ctx, db, fmt.Sprintf(`WITH RECURSIVE labels (step, label) AS (
			SELECT 0, t.%s FROM (SELECT 1) one LEFT JOIN %s t ON FALSE UNION ALL SELECT 1, %d FROM labels WHERE step = 0
		) SELECT label FROM labels WHERE step = 1`, sqltext.Ident(c.Name), sqltext.Table(name), ordinal))
		if err != nil && dbconn.Code(err) == 0 {
			return err
		}
		if spelled = len(rows) == 1 && shownAs(rows[0][0], members[i]); spelled {
			members[i] = rows[0][0]
		}
	}
	if c.Misspelled = !spelled; spelled {
		if c.Default != nil && c.Default.Value.Kind == change.Text {
			if at := slices.Index(c.Members, c.Default.Value.Data); at >= 0 {
				c.Default = &change.Default{Value: change.TextValue(members[at])}
			}
		}
		c.Members = members
	}
	return nil
}

// shownAs reports whether the catalog could show a label as the given text.
func shownAs(label, shown string) bool {
	plain := func(r rune) rune {
		if r > 0xFFFF || r == '?' {
			return -1
		}
		return r
	}
	return label != "" && strings.Map(plain, label) == strings.Map(plain, shown)
}
