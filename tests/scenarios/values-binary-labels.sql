-- Labels that are bytes, or that their column's character set reads in its own way.
-- needs: mysql 80000
-- resyncs: later
-- [schema]
CREATE TABLE raw (id INT PRIMARY KEY, e ENUM(0x80, 0x81, 'a') CHARACTER SET binary);
-- [rows]
INSERT INTO raw VALUES (1, 2);
-- [changes]
ALTER TABLE raw MODIFY e ENUM(0x80, 0x81, 'a', 0x82) CHARACTER SET binary;
INSERT INTO raw VALUES (2, 4);
CREATE TABLE later (id INT PRIMARY KEY, e ENUM(0xFC, 'u2') CHARACTER SET latin1);
INSERT INTO later VALUES (1, 1);
CREATE TABLE letters (id INT PRIMARY KEY, `ſt` INT, `st` INT);
INSERT INTO letters VALUES (1, 2, 3);
