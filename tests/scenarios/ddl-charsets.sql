-- Character sets change by column, table and database, and DDL arrives in a client's own.
-- resyncs: shrunk
-- [schema]
CREATE TABLE old (id INT PRIMARY KEY, name VARCHAR(10), body TEXT, size ENUM('klein', 'gross')) CHARSET latin1;
CREATE TABLE shrunk (id INT PRIMARY KEY, name VARCHAR(10));
-- [rows]
INSERT INTO old VALUES (1, 'Müller €', 'façade', 'gross');
INSERT INTO shrunk VALUES (1, 'señal');
-- [changes]
ALTER TABLE old CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;
INSERT INTO old VALUES (2, '雪☃', '🙂', 'klein');
ALTER TABLE old DEFAULT CHARSET koi8r, ADD ru VARCHAR(5), MODIFY name VARCHAR(10) CHARACTER SET utf8mb4 BINARY;
UPDATE old SET ru = 'снег';
ALTER TABLE shrunk MODIFY name VARCHAR(10) CHARACTER SET latin1;
ALTER DATABASE CHARACTER SET cp1250;
CREATE TABLE later (id INT PRIMARY KEY, city TINYTEXT, big TEXT(70000), raw CHAR(2) CHARACTER SET binary);
INSERT INTO later VALUES (1, 'Łódź', 'Plzeň', 'a');
SET NAMES latin1;
SET @ddl = CONCAT('ALTER TABLE later ADD caf', X'E9', ' ENUM(''th', X'E9', ''') CHARACTER SET latin1 DEFAULT ''th', X'E9', '''');
SET @ddl = CONVERT(@ddl USING latin1);
PREPARE ddl FROM @ddl;
EXECUTE ddl;
SET NAMES utf8mb4;
INSERT INTO later (id) VALUES (2);
