-- Invisible and generated columns, indexes on expressions and SRIDs, all added while streaming.
-- needs: mysql 80023
-- resyncs: t
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9), doc JSON);
-- [rows]
INSERT INTO t VALUES (1, 'Ann', '{"n": 1}');
-- [changes]
ALTER TABLE t ADD UNIQUE ((LOWER(name))), ADD quiet INT DEFAULT 4 INVISIBLE AFTER id;
ALTER TABLE t ADD n INT AS (doc->>'$.n') VIRTUAL, ADD size INT AS (CHAR_LENGTH(name) /* characters */) STORED, ADD last INT;
INSERT INTO t (id, quiet, name, doc, last) VALUES (2, 5, 'Bob', '{"n": 2}', 9);
UPDATE t SET name = 'tmp' WHERE id = 1;
UPDATE t SET name = 'ANN' WHERE id = 2;
UPDATE t SET name = 'BOB' WHERE id = 1;
ALTER TABLE t ALTER quiet SET VISIBLE, RENAME COLUMN last TO final, RENAME INDEX functional_index TO by_name, ADD CHECK (id > 0);
CREATE TABLE places (id INT INVISIBLE AUTO_INCREMENT PRIMARY KEY, at POINT SRID 4326 NOT NULL, tags JSON DEFAULT (JSON_ARRAY()), SPATIAL INDEX (at));
INSERT INTO places (at) VALUES (ST_GeomFromText('POINT(48.1 11.5)', 4326));
ALTER TABLE t DROP INDEX by_name, MODIFY size INT AS (2 * CHAR_LENGTH(name)) STORED;
INSERT INTO t (id, name) VALUES (3, 'bob');
