package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
)

// Once a table is published, the server refuses the application's updates and deletes unless it can name their
// rows. So binwake publishes nothing itself, and advises it only for a table that is safe, or after its cure.

// hazardsSQL finds, for some tables, the ones among themselves and their partitions that are not safe. From 18 on, an
// identity must not have a generated column that the publication leaves out, as it does a virtual one.
const hazardsSQL = `/* binwake */ SELECT t.name, c.oid::regclass::text,
	  EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate), generated.found
	FROM unnest($1::text[]) t (name),
	  LATERAL (SELECT to_regclass(t.name) UNION SELECT relid FROM pg_partition_tree(to_regclass(t.name))) tree (oid)
	  JOIN pg_class c ON c.oid = tree.oid AND c.relkind = 'r'
	  LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indimmediate AND i.indisvalid
	    AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END,
	  LATERAL (SELECT current_setting('server_version_num')::int >= 180000 AND EXISTS (
	    SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped
	      AND (i.indrelid IS NULL OR attnum = ANY (i.indkey))
	      AND NOT (attgenerated = 's' AND EXISTS (
	        SELECT FROM pg_publication p
	        WHERE pubname = $2::text::name AND to_jsonb(p) ->> 'pubgencols' = 's')))) generated (found)
	WHERE generated.found OR i.indrelid IS NULL AND c.relreplident <> 'f'
	ORDER BY 2`

// hazards returns, for each table that is not safe to publish, the steps that make it so.
func (c *client) hazards(ctx context.Context, names []change.Name) (map[change.Name][]string, error) {
	byQuoted := map[string]change.Name{}
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, sqltext.Table(name))
		byQuoted[sqltext.Table(name)] = name
	}
	steps := map[change.Name][]string{}
	var root, leaf string
	var keyed, generated bool
	arguments := []any{quoted, c.settings.Publication}
	err := dbconn.Each(ctx, c.db, hazardsSQL, arguments, []any{&root, &leaf, &keyed, &generated}, func() error {
		step := "run ALTER TABLE " + leaf + " REPLICA IDENTITY FULL"
		switch {
		case generated:
			step = "give " + leaf + " a replica identity without generated columns, such as a plain primary key"
		case keyed:
			step = "run ALTER TABLE " + leaf + " REPLICA IDENTITY DEFAULT"
		}
		steps[byQuoted[root]] = append(steps[byQuoted[root]], step)
		return nil
	})
	return steps, explain(err)
}

// member spells a table for a publication. Without ONLY, the tables that inherit from it would join too.
func member(name change.Name) string { return "ONLY " + sqltext.Table(name) }

// missingPublication returns nil if the publication exists. Its cure lists the captured tables that are safe.
func (c *client) missingPublication(ctx context.Context) (*problem.Problem, error) {
	var exists bool
	const query = "/* binwake */ SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1::text::name)"
	if err := c.db.QueryRow(ctx, query, c.settings.Publication).Scan(&exists); err != nil || exists {
		return nil, explain(err)
	}
	names, err := catalog.Names(ctx, c.db)
	if err != nil {
		return nil, explain(err)
	}
	names = slices.DeleteFunc(names, func(name change.Name) bool { return !c.shared.Captures(name) })
	entries, err := c.read(ctx, catalog.Choice{Names: names})
	if err != nil {
		return nil, explain(err)
	}
	unsafe, err := c.hazards(ctx, names)
	if err != nil {
		return nil, err
	}
	var safe []string
	for _, name := range names {
		if entries[name].Gap == catalog.NoPublication && unsafe[name] == nil {
			safe = append(safe, member(name))
		}
	}
	statement := "CREATE PUBLICATION " + sqltext.Ident(c.settings.Publication)
	if len(safe) > 0 {
		statement += " FOR TABLE " + strings.Join(safe, ", ")
	}
	return problem.New(problem.CaptureFailing, "source: the publication "+c.settings.Publication+" does not exist",
		"as the tables' owner, run "+statement+" WITH (publish_via_partition_root)"), nil
}

// explainGap says why a table's changes are not all published, and how they can be.
func (c *client) explainGap(ctx context.Context, entry catalog.Entry) (*problem.Problem, error) {
	name, publication := entry.Table.Name, sqltext.Ident(c.settings.Publication)
	unsafe, err := c.hazards(ctx, []change.Name{name})
	if err != nil {
		return nil, err
	}
	const another = "name another publication in source.publication"
	add := fmt.Sprintf("run ALTER PUBLICATION %s ADD TABLE %s", publication, member(name))
	steps := unsafe[name]
	var reason string
	switch entry.Gap {
	case catalog.Unlogged:
		reason = "is unlogged, or has a partition that is unlogged or foreign"
		steps = append(steps, "make all of it logged, with ALTER TABLE … SET LOGGED")
	case catalog.FewOperations:
		reason = "is in a publication that leaves out inserts, updates or deletes"
		steps = []string{another + ", which binwake doctor then spells out"}
	case catalog.NotViaRoot:
		reason = "is partitioned, and the publication has its changes under the names of its partitions"
		steps = []string{fmt.Sprintf("run ALTER PUBLICATION %s SET (publish_via_partition_root)", publication)}
	case catalog.Filtered:
		reason = "is published with a list of columns or a condition, which a snapshot would not follow"
		steps = append(steps, "hide those in binwake's configuration",
			fmt.Sprintf("run ALTER PUBLICATION %s DROP TABLE %s", publication, member(name)), add)
	default:
		reason = "is not in the publication " + c.settings.Publication
		steps = append(steps, add)
	}
	reason = fmt.Sprintf("table %s %s", name, reason)
	return problem.New(problem.TableUnreadable, reason, strings.Join(steps, ", then ")), nil
}
