-- XA transactions get their verdicts at once, or only after a restart. One is too large to wait in memory.
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY, pad MEDIUMTEXT);
-- [rows]
INSERT INTO t VALUES (1, 'old');
-- [changes]
XA START '{db}', 'undone';
UPDATE t SET pad = 'never';
XA END '{db}', 'undone';
XA PREPARE '{db}', 'undone';
XA ROLLBACK '{db}', 'undone';
XA START '{db}', 'large';
INSERT INTO t VALUES (2, REPEAT('x', 800000)), (3, REPEAT('y', 800000));
XA END '{db}', 'large';
XA COMMIT '{db}', 'large' ONE PHASE;
XA START '{db}', 'late', 3;
INSERT INTO t VALUES (4, 'late');
DELETE FROM t WHERE id = 2;
XA END '{db}', 'late', 3;
XA PREPARE '{db}', 'late', 3;
-- [after a restart]
XA COMMIT '{db}', 'late', 3;
INSERT INTO t VALUES (5, 'plain');
