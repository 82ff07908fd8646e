/* binwake */
-- One statement, so that all of it is of one moment. $1 and $2 are pairs of schema and name, $3 whole schemas,
-- $4 OIDs and $5 a publication. What differs between versions is read through to_jsonb.
WITH RECURSIVE chosen AS (
  SELECT c.oid, n.nspname, c.relname, c.relnamespace, c.relkind, c.relfilenode, c.relpersistence, c.relnatts,
    c.relreplident
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't' AND c.oid IN (
    SELECT c.oid FROM unnest($1::text[], $2::text[]) w (schema, name)
      JOIN pg_namespace n ON n.nspname = w.schema::name
      JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = w.name::name
    UNION ALL
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE cardinality($3::text[]) > 0 AND n.nspname = ANY ($3::text[]::name[])
    UNION ALL
    SELECT unnest($4::oid[]))
), used (oid) AS (
  SELECT a.atttypid FROM chosen c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  UNION
  SELECT part.oid FROM used JOIN pg_type t USING (oid), LATERAL (
    SELECT t.typbasetype
    UNION ALL SELECT t.typelem WHERE t.typinput = 'array_in'::regproc
    UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
    UNION ALL SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid
  ) part (oid) WHERE part.oid <> 0
), collations AS NOT MATERIALIZED (
  SELECT oid, collnamespace::regnamespace || '.' || quote_ident(collname) AS name FROM pg_collation
)
SELECT json_build_object(
  'publication', (SELECT to_jsonb(p) || jsonb_build_object('version', p.xmin::text)
    FROM pg_publication p WHERE pubname = $5::text::name),

  'tables', (SELECT json_agg(json_build_object(
    'oid', c.oid::int8, 'schema', c.nspname, 'name', c.relname, 'partitioned', c.relkind = 'p',
    'file', c.relfilenode::int8, 'unlogged', c.relpersistence = 'u', 'width', c.relnatts,
    'listed', (SELECT to_jsonb(r) FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
      WHERE r.prrelid = c.oid AND p.pubname = $5::text::name),
    'schemaListed', (/* schemaListed */),
    'partitions', tree.partitions,
    'full', (c.relkind = 'p' OR c.relreplident = 'f') AND tree.all_full IS NOT FALSE,
    'columns', (SELECT json_agg(json_build_object(
        'number', a.attnum, 'name', a.attname, 'type', a.atttypid::int8, 'modifier', a.atttypmod,
        'declared', format_type(a.atttypid, a.atttypmod), 'notNull', a.attnotnull AND NOT EXISTS (
          SELECT FROM pg_constraint
          WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND conkey[1] = a.attnum),
        'identity', a.attidentity, 'generated', a.attgenerated,
        'collation', (SELECT l.name FROM collations l, pg_type t
          WHERE l.oid = a.attcollation AND t.oid = a.atttypid AND t.typcollation <> a.attcollation),
        -- Given a table, pg_get_expr waits for its lock. Only a generated column's expression needs one.
        'default', (SELECT pg_get_expr(adbin, CASE a.attgenerated WHEN '' THEN 0::oid ELSE adrelid END)
          FROM pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum),
        'missing', (SELECT array_to_string(m.attmissingval, '') FROM pg_attribute m
          WHERE m.attrelid = ANY (c.oid || tree.oids) AND m.attname = a.attname AND m.atthasmissing
          ORDER BY array_position(tree.oids, m.attrelid) LIMIT 1)
      ) ORDER BY a.attnum) FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
    'indexes', (SELECT json_agg(json_build_object(
        'name', x.relname, 'primary', i.indisprimary, 'unique', i.indisunique, 'deferrable', NOT i.indimmediate,
        'identity', i.indisreplident,
        'parts', (SELECT json_agg(json_build_object(
            'number', i.indkey[k], 'descending', i.indoption[k] & 1 = 1,
            'expression', CASE i.indkey[k] WHEN 0 THEN pg_get_indexdef(i.indexrelid, k + 1, false) END
          ) ORDER BY k) FROM generate_series(0, i.indnkeyatts - 1) k)
      ) ORDER BY NOT i.indisprimary, x.oid)
      FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
      WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'btree')
    )) FROM chosen c, LATERAL (
      WITH RECURSIVE below AS (
        SELECT inhrelid, xmin AS attached FROM pg_inherits WHERE inhparent = c.oid AND c.relkind = 'p'
        UNION ALL
        SELECT i.inhrelid, i.xmin FROM below JOIN pg_inherits i ON i.inhparent = below.inhrelid
      )
      SELECT array_agg(p.oid ORDER BY age(below.attached) DESC) AS oids, json_agg(json_build_object(
        'oid', p.oid::int8, 'file', p.relfilenode::int8, 'attached', below.attached,
        'schema', (SELECT nspname FROM pg_namespace WHERE oid = p.relnamespace), 'name', p.relname,
        'unlogged', p.relpersistence = 'u' OR p.relkind = 'f',
        -- ATTACH updates every column's row. One that still dates from the command that made the table rules it out.
        'born', p.relfilenode IN (0, p.oid) AND EXISTS (
          SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = p.reltype
          WHERE a.attrelid = p.oid AND a.attnum > 0 AND a.xmin = t.xmin AND a.cmin = t.cmin)
      ) ORDER BY p.oid) AS partitions, bool_and(p.relkind = 'p' OR p.relreplident = 'f') AS all_full
      FROM below JOIN pg_class p ON p.oid = below.inhrelid
    ) tree),

  'types', (SELECT json_object_agg(t.oid, json_build_object(
    'schema', n.nspname, 'name', t.typname, 'kind', t.typtype, 'delimiter', t.typdelim,
    'base', t.typbasetype::int8, 'modifier', t.typtypmod,
    'element', CASE WHEN t.typinput = 'array_in'::regproc THEN t.typelem::int8 END,
    'quoted', quote_ident(n.nspname) || '.' || quote_ident(t.typname),
    'extension', (SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
      WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e'),
    'labels', (SELECT json_agg(json_build_object('oid', oid::int8, 'text', enumlabel) ORDER BY enumsortorder)
      FROM pg_enum WHERE enumtypid = t.oid),
    'fields', (SELECT json_agg(json_build_object(
        'number', a.attnum, 'name', a.attname, 'type', a.atttypid::int8,
        'declared', concat_ws(' COLLATE ', format_type(a.atttypid, a.atttypmod),
          (SELECT name FROM collations WHERE oid = a.attcollation AND name <> 'pg_catalog."default"'))
      ) ORDER BY a.attnum) FROM pg_attribute a WHERE a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped),
    'range', (SELECT CASE t.oid WHEN rngtypid THEN rngsubtype ELSE rngtypid END::int8
      FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)),
    'definition', CASE t.typtype
      WHEN 'd' THEN concat_ws(' ', format_type(t.typbasetype, t.typtypmod),
        (SELECT 'COLLATE ' || name FROM collations WHERE oid = t.typcollation AND name <> 'pg_catalog."default"'),
        'DEFAULT ' || pg_get_expr(t.typdefaultbin, 0), CASE WHEN t.typnotnull THEN 'NOT NULL' END,
        (SELECT string_agg('CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(oid), ' '
          ORDER BY conname) FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' AND convalidated))
      WHEN 'r' THEN (SELECT concat_ws(', ', 'subtype = ' || format_type(rngsubtype, NULL),
        (SELECT 'subtype_opclass = ' || opcnamespace::regnamespace || '.' || quote_ident(opcname)
          FROM pg_opclass WHERE oid = rngsubopc AND NOT opcdefault),
        (SELECT 'collation = ' || name FROM collations WHERE oid = rngcollation AND name <> 'pg_catalog."default"'),
        'multirange_type_name = ' || format_type(rngmultitypid, NULL)) FROM pg_range WHERE rngtypid = t.oid)
      END
    )) FROM used JOIN pg_type t USING (oid) JOIN pg_namespace n ON n.oid = t.typnamespace)
)::text
