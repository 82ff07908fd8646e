package postgres

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
)

// typeWatch notices that a table's types were altered, after which the server does not describe the table anew. A
// row that needs a composite's new field, or a looser domain, must not reach a sink before that change does.
type typeWatch struct {
	oids   []uint32
	digest string
	// batch is the last one whose messages had all been received when the digest was read.
	batch int
}

// watchTypes leaves out the columns that are plain enums, as a row shows a new label by itself.
func watchTypes(e catalog.Entry) (w typeWatch) {
	alterable := func(t change.UserType) bool { return t.Kind != change.ExtensionType }
	for i, attribute := range e.Physical.Columns {
		c := &e.Table.Columns[i]
		isPlainEnum := c.Type == change.Enum && len(c.Native.Types) == 1
		if !isPlainEnum && slices.ContainsFunc(c.Native.Types, alterable) {
			w.oids = append(w.oids, attribute.Needs...)
		}
	}
	return w
}

// checkTypes asks the server once for each batch of messages, and reports whether the answer is another than before.
func (s *stream) checkTypes(ctx context.Context, w *typeWatch) (altered bool, _ error) {
	if len(w.oids) == 0 || w.batch == s.batches {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var digest string
	err := s.session.db.QueryRow(ctx, `/* binwake */ SELECT concat(count(*), ' ', sum(xmin::text::int8)) FROM (
		SELECT xmin FROM pg_type WHERE oid = ANY ($1::oid[])
		UNION ALL SELECT xmin FROM pg_enum WHERE enumtypid = ANY ($1)
		UNION ALL SELECT xmin FROM pg_constraint WHERE contypid = ANY ($1)
		UNION ALL SELECT a.xmin FROM pg_type t JOIN pg_attribute a ON a.attrelid = t.typrelid WHERE t.oid = ANY ($1)) rows`,
		w.oids).Scan(&digest)
	if err != nil {
		return false, explain(err)
	}
	altered = digest != w.digest
	w.digest = digest
	w.batch = s.batches
	return altered, nil
}
