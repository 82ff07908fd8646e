-- The catalog shows these labels as question marks.
-- resyncs: t
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY, mood ENUM('🙂', 'so?', '🙁 no', '🤔') DEFAULT '🙁 no', food SET('a🍎', 'b🍌')) COLLATE utf8mb4_bin;
-- [rows]
INSERT INTO t VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3);
-- [changes]
INSERT INTO t VALUES (11, 1, 1), (12, 2, 2), (13, 3, 3);
-- [after a restart]
INSERT INTO t VALUES (14, 4, 0);
