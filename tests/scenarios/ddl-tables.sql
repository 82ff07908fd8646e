-- Tables are made, copied, emptied, renamed, dropped and made again.
-- resyncs: after, east, west, before, visitor
-- [schema]
CREATE TABLE `before` (id INT PRIMARY KEY, v INT);
CREATE TABLE east (id INT PRIMARY KEY, n INT NOT NULL);
CREATE TABLE west (code CHAR(2) PRIMARY KEY, d DATE NOT NULL);
CREATE TABLE phoenix (id INT PRIMARY KEY);
CREATE TABLE wiped (id INT PRIMARY KEY);
-- [rows]
INSERT INTO `before` VALUES (1, 1);
INSERT INTO east VALUES (1, 1), (2, 2), (3, 3);
INSERT INTO west VALUES ('aa', '2020-01-01'), ('bb', '2020-01-02');
INSERT INTO phoenix VALUES (1);
INSERT INTO wiped VALUES (1);
-- [changes]
CREATE TABLE twin LIKE east;
INSERT INTO twin SELECT * FROM east;
ALTER TABLE `before` ADD w INT DEFAULT 2, RENAME `after`;
RENAME TABLE east TO middle, west TO east, middle TO west;
INSERT INTO east VALUES ('cc', '2020-01-03');
DROP TABLE phoenix;
CREATE TABLE phoenix (name VARCHAR(5), UNIQUE (name), id SERIAL);
INSERT INTO phoenix (name) VALUES ('new');
INSERT INTO wiped VALUES (2);
TRUNCATE wiped;
INSERT INTO wiped VALUES (3);
CREATE DATABASE away_{db};
CREATE TABLE away_{db}.visitor (id INT PRIMARY KEY, v SET('p', 'q'));
INSERT INTO away_{db}.visitor VALUES (1, 'q');
RENAME TABLE away_{db}.visitor TO visitor, twin TO away_{db}.twin;
INSERT INTO visitor VALUES (2, 'p,q');
