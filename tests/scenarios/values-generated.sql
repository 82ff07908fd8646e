-- Generated columns whose values a target would get wrong, if it computed them.
-- needs: mysql 80013
-- resyncs: added, per_reader, localised
-- [schema]
CREATE TABLE zoned (id INT PRIMARY KEY, at TIMESTAMP NULL, hour INT AS (HOUR(at)) STORED, UNIQUE (hour));
CREATE TABLE clipped (id INT PRIMARY KEY, n INT, small TINYINT AS (n * 2) STORED);
CREATE TABLE emoji (id INT PRIMARY KEY, shown VARCHAR(9) AS (CONCAT('🦊', id)) VIRTUAL, size INT AS (LENGTH(shown)) VIRTUAL, KEY (shown)) CHARSET utf8mb4;
CREATE TABLE keyed (at TIMESTAMP NOT NULL, day DATE AS (DATE(at)) STORED PRIMARY KEY);
CREATE TABLE per_reader (id INT PRIMARY KEY, at TIMESTAMP NULL, hour INT AS (HOUR(at)) VIRTUAL);
CREATE TABLE localised (id INT PRIMARY KEY, day DATE, month VARCHAR(20) AS (MONTHNAME(day)) VIRTUAL);
CREATE TABLE added (id INT PRIMARY KEY, a INT UNSIGNED, b INT UNSIGNED);
-- [rows]
INSERT INTO emoji (id) VALUES (1);
INSERT INTO added VALUES (1, 2, 7);
-- [changes]
SET time_zone = '+05:00';
INSERT INTO zoned (id, at) VALUES (1, '2022-05-06 02:00:00');
INSERT INTO keyed (at) VALUES ('2022-05-06 02:00:00');
INSERT INTO per_reader (id, at) VALUES (1, '2022-05-06 02:00:00');
SET lc_time_names = 'fr_FR';
-- An open table keeps the locale of the session that opened it, so no reader may be given this one.
LOCK TABLES localised WRITE;
INSERT INTO localised (id, day) VALUES (1, '2022-05-06');
SET lc_time_names = DEFAULT, sql_mode = 'NO_UNSIGNED_SUBTRACTION';
FLUSH LOCAL TABLES localised;
UNLOCK TABLES;
INSERT INTO clipped (id, n) VALUES (1, 3), (2, 100);
ALTER TABLE added ADD gap BIGINT AS (a - b) STORED;
-- [after a restart]
ALTER TABLE emoji ADD more INT;
INSERT INTO emoji (id) VALUES (2);
