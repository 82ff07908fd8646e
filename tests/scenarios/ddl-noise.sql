-- Comments, quoting modes, and statements about things that are not tables.
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE TABLE `2fast` (`1e3` INT PRIMARY KEY);
-- [rows]
INSERT INTO t VALUES (1, 1);
-- [changes]
/* DROP TABLE t; */ ALTER TABLE /* a, b */ `{db}` . t ADD a INT COMMENT 'it''s \\ "fine", DROP v' -- DROP v
  , ADD b CHAR(9) DEFAULT 'a' 'b' # DROP v
  /*!40000 , ADD c INT DEFAULT 3 */ /*!99999 , DROP v */, ALGORITHM = COPY;
ALTER TABLE {db}.2fast ADD 3d INT DEFAULT 1e1;
SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES';
ALTER TABLE "t" ADD "d""q" VARCHAR(9) DEFAULT 'c:\', ADD r REAL;
SET sql_mode = DEFAULT;
CREATE VIEW v AS SELECT id FROM t;
RENAME TABLE v TO w;
CREATE PROCEDURE p() BEGIN DROP TABLE t; END;
CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 7;
CREATE USER 'u{db}'@localhost;
DROP USER 'u{db}'@localhost;
CREATE TEMPORARY TABLE t (other INT);
ALTER TABLE t ADD hidden INT;
DROP TABLE t;
INSERT INTO w VALUES (2);
INSERT INTO 2fast VALUES (1, 2);
ALTER TABLE t ENGINE = InnoDB, AUTO_INCREMENT = 9, COMMENT 'x', ROW_FORMAT = DYNAMIC;
FLUSH BINARY LOGS;
UPDATE t SET a = 1;
