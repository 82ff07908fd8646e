-- RDS writes its heartbeat as a statement, which is no reason to read anything again.
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY);
-- [changes]
CREATE TABLE IF NOT EXISTS mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT);
SET binlog_format = STATEMENT;
INSERT INTO mysql.rds_heartbeat2(id, value) values (1, 1700000000000) ON DUPLICATE KEY UPDATE value = 1700000000000;
SET binlog_format = ROW;
INSERT INTO t VALUES (1);
