-- Keys that the collation confuses, keys that move, id 0, a prefix key, and unique values that go round.
-- [schema]
CREATE TABLE words (w VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n INT);
CREATE TABLE counters (id INT AUTO_INCREMENT PRIMARY KEY, place INT NOT NULL UNIQUE);
CREATE TABLE blobs (b BLOB NOT NULL, n INT, PRIMARY KEY (b(2)));
CREATE TABLE bare (maybe INT UNIQUE, code CHAR(2) NOT NULL UNIQUE);
-- [rows]
INSERT INTO words VALUES ('resume', 1), ('tab', 2);
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
INSERT INTO counters VALUES (0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6), (6, 7);
INSERT INTO blobs VALUES ('abc', 1);
INSERT INTO bare VALUES (NULL, 'a'), (NULL, 'b');
-- [changes]
UPDATE words SET w = 'Résumé' WHERE n = 1;
UPDATE words SET w = 'tab ' WHERE n = 2;
BEGIN;
UPDATE counters SET place = -place;
UPDATE counters SET place = 1 + (-place) % 7;
COMMIT;
UPDATE counters SET id = id + 1 WHERE id > 0 ORDER BY id DESC;
UPDATE blobs SET b = 'abd';
UPDATE bare SET code = 'c', maybe = 1 WHERE code = 'a';
