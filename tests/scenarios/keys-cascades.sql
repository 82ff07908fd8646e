-- Cascades through four levels, through a table that is not captured, within one table and over two columns.
-- resyncs: project, task, note, node, seat, visit
-- [schema]
CREATE TABLE org (id INT PRIMARY KEY, code CHAR(2) UNIQUE);
CREATE TABLE project (id INT PRIMARY KEY, org CHAR(2), name CHAR(1) UNIQUE, FOREIGN KEY (org) REFERENCES org (code) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE task (id INT PRIMARY KEY, project INT, FOREIGN KEY (project) REFERENCES project (id) ON DELETE CASCADE);
CREATE TABLE note (id INT PRIMARY KEY, task INT, FOREIGN KEY (task) REFERENCES task (id) ON DELETE SET NULL);
CREATE TABLE node (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES node (id) ON DELETE CASCADE);
CREATE TABLE room (floor INT, door INT, PRIMARY KEY (floor, door));
CREATE TABLE seat (floor INT, door INT, n INT, PRIMARY KEY (floor, door, n), FOREIGN KEY (floor, door) REFERENCES room (floor, door) ON UPDATE CASCADE ON DELETE CASCADE);
CREATE DATABASE away_{db};
CREATE TABLE away_{db}.guest (id INT PRIMARY KEY);
CREATE TABLE visit (id INT PRIMARY KEY, guest INT, FOREIGN KEY (guest) REFERENCES away_{db}.guest (id) ON DELETE CASCADE);
-- [rows]
INSERT INTO org VALUES (1, 'aa'), (2, 'bb'), (3, 'cc');
INSERT INTO project VALUES (1, 'AA', 'x'), (2, 'bb', 'y'), (3, 'cc', 'z');
INSERT INTO task VALUES (1, 1), (2, 2), (3, 3);
INSERT INTO note VALUES (1, 1), (2, 2);
INSERT INTO node VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, NULL);
INSERT INTO room VALUES (1, 1), (1, 2);
INSERT INTO seat VALUES (1, 1, 1), (1, 1, 2), (1, 2, 1);
INSERT INTO away_{db}.guest VALUES (1), (2);
INSERT INTO visit VALUES (1, 1), (2, 2);
-- [changes]
DELETE FROM org WHERE id = 1;
INSERT INTO project VALUES (4, 'cc', 'x');
UPDATE org SET code = 'b2' WHERE id = 2;
UPDATE org SET code = 'b3' WHERE id = 2;
DELETE FROM node WHERE id = 1;
UPDATE room SET door = 9 WHERE door = 1;
UPDATE room SET door = 1 WHERE door = 2;
DELETE FROM away_{db}.guest WHERE id = 1;
-- [after a restart]
UPDATE org SET code = 'c2' WHERE id = 3;
DELETE FROM org WHERE id = 3;
REPLACE INTO away_{db}.guest VALUES (3);
DELETE FROM room WHERE door = 9;
