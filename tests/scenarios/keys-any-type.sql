-- Updates in tables that have no integer column, whatever comes first and whatever the key is.
-- [schema]
CREATE TABLE document (body JSON, name VARCHAR(9) PRIMARY KEY);
CREATE TABLE wide (name VARCHAR(9) PRIMARY KEY, note TEXT) CHARSET utf32;
CREATE TABLE prefixed (note BLOB, name TEXT, PRIMARY KEY (name(3)));
CREATE TABLE labelled (kind ENUM('2', '1'), flags SET('', 'x'), bits BIT(9), note VARCHAR(9) UNIQUE, PRIMARY KEY (kind, flags, bits));
CREATE TABLE timed (at TIME(3) PRIMARY KEY, note VARCHAR(9) UNIQUE);
CREATE TABLE stamped (name VARCHAR(9), at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, note TEXT, PRIMARY KEY (name, at));
CREATE TABLE rounded (size FLOAT(9,3) PRIMARY KEY, note VARCHAR(9) UNIQUE, flags SET('', 'x'));
-- [rows]
INSERT INTO document VALUES ('{"n": 1}', 'a');
INSERT INTO wide VALUES ('a', 'first');
INSERT INTO prefixed VALUES ('first', 'abcdef');
INSERT INTO labelled VALUES (1, 1, 300, 'first');
INSERT INTO timed VALUES ('-01:02:03.4', 'first');
INSERT INTO stamped VALUES ('a', '2020-01-01', 'first');
INSERT IGNORE INTO rounded VALUES (1e30, 'first', 0), (-1e30, NULL, 0);
-- [changes]
UPDATE document SET body = '{"n": 2}';
UPDATE wide SET note = 'second';
UPDATE prefixed SET note = 'second';
UPDATE labelled SET note = 'second';
UPDATE timed SET note = 'second';
UPDATE stamped SET note = 'second', at = at;
UPDATE rounded SET note = 'second', flags = 1 WHERE size > 0;
DELETE FROM rounded WHERE size < 0;
