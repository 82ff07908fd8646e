-- CREATE TABLE … SELECT, which the binlog holds as one transaction of DDL and rows.
-- needs: mysql 80021
-- [schema]
CREATE TABLE base (id INT PRIMARY KEY, at TIME(2));
-- [rows]
INSERT INTO base VALUES (1, '-01:00:00.5');
-- [changes]
CREATE TABLE derived (PRIMARY KEY (id)) SELECT id, at, id / 3 AS third, 'é' AS mark FROM base;
INSERT INTO derived (id, mark) VALUES (2, 'x');
