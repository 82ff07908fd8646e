-- Rows far larger than a Kafka record or a Lambda event.
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY, n INT, b LONGBLOB);
-- [rows]
INSERT INTO t VALUES (1, 0, REPEAT(X'005C27FF', 300000));
-- [changes]
INSERT INTO t VALUES (2, 0, REPEAT(X'FF00', 3500000)), (3, 0, 'small');
UPDATE t SET n = 1 WHERE id = 1;
