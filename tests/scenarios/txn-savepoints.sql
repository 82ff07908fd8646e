-- A savepoint is rolled back after a MyISAM change, so the undone rows are in the binlog.
-- gtids: off
-- resyncs: mixed
-- [schema]
CREATE TABLE plain (id INT PRIMARY KEY);
CREATE TABLE mixed (id INT PRIMARY KEY);
CREATE TABLE journal (id INT PRIMARY KEY) ENGINE = MyISAM;
-- [changes]
BEGIN;
INSERT INTO plain VALUES (1);
SAVEPOINT s;
INSERT INTO plain VALUES (2);
ROLLBACK TO s;
COMMIT;
BEGIN;
INSERT INTO journal VALUES (1);
INSERT INTO mixed VALUES (1);
SAVEPOINT s;
INSERT INTO mixed VALUES (2);
INSERT INTO journal VALUES (2);
ROLLBACK TO s;
COMMIT;
