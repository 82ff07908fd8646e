-- MINIMAL and NOBLOB images, with a key change and a cascade that removes a row before it is read again.
-- resyncs: t
-- [schema]
CREATE TABLE parent (id INT PRIMARY KEY, v INT);
CREATE TABLE t (id INT PRIMARY KEY, parent INT, a INT DEFAULT 5, body TEXT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
-- [rows]
INSERT INTO parent VALUES (1, 0), (2, 0);
INSERT INTO t VALUES (1, 1, 1, 'one'), (2, 1, 2, 'two'), (3, 1, 3, 'three'), (4, 1, 4, 'four');
-- [changes]
SET binlog_row_image = MINIMAL;
INSERT INTO t (id) VALUES (5);
UPDATE t SET id = 10 WHERE id = 1;
UPDATE t SET parent = 2 WHERE id = 2;
DELETE FROM parent WHERE id = 2;
DELETE FROM t WHERE id = 3;
SET binlog_row_image = NOBLOB;
UPDATE t SET a = NULL WHERE id = 4;
