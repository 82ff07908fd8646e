-- The ENUM error value beside an empty member, and labels that look like numbers.
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY, e ENUM('', '3', '1', 'why?'), s SET('', '2', 'b'));
-- [rows]
INSERT IGNORE INTO t VALUES (1, 'none', 0), (2, 1, 1), (3, '1', 3), (4, 4, 6);
-- [changes]
INSERT IGNORE INTO t VALUES (11, 'none', 0), (12, 1, 1), (13, '1', 3), (14, 4, 6);
