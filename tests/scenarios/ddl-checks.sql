-- A target that came from a dump has the source's checks, which the source then gives up.
-- needs: mysql 80019
-- resyncs: swapped
-- [schema]
CREATE TABLE named (id INT PRIMARY KEY, a INT, b INT, CONSTRAINT small CHECK (a < 10), CONSTRAINT ordered CHECK (a < b));
CREATE TABLE unnamed (id INT PRIMARY KEY, a INT CHECK (a > 0), b INT, CHECK (b > 0));
CREATE TABLE swapped (id INT PRIMARY KEY, a INT CHECK (a > 0));
-- [rows]
INSERT INTO named VALUES (1, 1, 2);
INSERT INTO unnamed VALUES (1, 1, 1);
-- [changes]
ALTER TABLE named DROP CHECK small, ADD CONSTRAINT small CHECK (a < 100);
INSERT INTO named VALUES (2, 50, 60);
ALTER TABLE named DROP CONSTRAINT ordered, RENAME COLUMN b TO c;
INSERT INTO named VALUES (3, 9, 1);
ALTER TABLE unnamed ALTER CHECK unnamed_chk_2 NOT ENFORCED;
INSERT INTO unnamed VALUES (2, 1, -1);
CREATE TABLE shadow (id INT PRIMARY KEY, a INT CHECK (a > -9));
RENAME TABLE swapped TO old, shadow TO swapped;
DROP TABLE old;
INSERT INTO swapped VALUES (1, -5);
