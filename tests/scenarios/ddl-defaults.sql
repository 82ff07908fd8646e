-- Old rows take a new column's default as the source read it, however it was spelled and whatever the session.
-- needs: mysql 80019
-- resyncs: spelled, zoned, foreign_client, padded
-- [schema]
CREATE TABLE plain (id INT PRIMARY KEY);
CREATE TABLE spelled (id INT PRIMARY KEY);
CREATE TABLE zoned (id INT PRIMARY KEY);
CREATE TABLE foreign_client (id INT PRIMARY KEY);
CREATE TABLE padded (id INT PRIMARY KEY, code CHAR(4));
-- [rows]
INSERT INTO plain VALUES (1);
INSERT INTO spelled VALUES (1);
INSERT INTO zoned VALUES (1);
INSERT INTO foreign_client VALUES (1);
INSERT INTO padded VALUES (1, 'x');
-- [changes]
ALTER TABLE plain ADD a DECIMAL(5,2) DEFAULT .25, ADD b DECIMAL(5,2) DEFAULT 007.50, ADD c INT DEFAULT +3, ADD d DOUBLE DEFAULT -.5, ADD e BIT(1) DEFAULT b'0';
ALTER TABLE spelled ADD a INT DEFAULT 2.5, ADD b DOUBLE DEFAULT 1.e2, ADD c DATE DEFAULT '21-2-3', ADD d VARCHAR(9) DEFAULT 1.50;
SET time_zone = '-03:00';
ALTER TABLE zoned ADD at TIMESTAMP NULL DEFAULT '2021-03-04 05:06:07+09:00';
SET @alter = 'ALTER TABLE foreign_client ADD raw VARBINARY(4) DEFAULT ''ü''';
SET NAMES latin1;
PREPARE foreign_alter FROM @alter;
EXECUTE foreign_alter;
SET NAMES utf8mb4;
SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH';
ALTER TABLE padded MODIFY code TEXT;
SET sql_mode = DEFAULT, default_collation_for_utf8mb4 = utf8mb4_general_ci;
CREATE TABLE general (word VARCHAR(4) CHARACTER SET utf8mb4 PRIMARY KEY);
INSERT INTO general VALUES ('æ'), ('ae');
