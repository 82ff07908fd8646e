-- Unique and foreign keys come and go. The target's copy of a foreign key must not block what follows.
-- resyncs: member
-- [schema]
CREATE TABLE team (id INT PRIMARY KEY, tag CHAR(3) UNIQUE);
CREATE TABLE player (id INT PRIMARY KEY, team_id INT, FOREIGN KEY (team_id) REFERENCES team (id) ON DELETE CASCADE);
CREATE TABLE member (id INT PRIMARY KEY, team_id INT, badge INT);
CREATE TABLE club (id INT PRIMARY KEY);
CREATE TABLE fan (id INT PRIMARY KEY, club_id INT, FOREIGN KEY (club_id) REFERENCES club (id));
-- [rows]
INSERT INTO club VALUES (1);
INSERT INTO fan VALUES (1, 1);
INSERT INTO team VALUES (1, 'red'), (2, 'blu'), (3, 'grn');
INSERT INTO player VALUES (1, 1), (2, 2);
INSERT INTO member VALUES (1, 1, 7), (2, 2, 7);
-- [changes]
ALTER TABLE fan DROP FOREIGN KEY fan_ibfk_1;
ALTER TABLE fan DROP club_id;
ALTER TABLE player DROP FOREIGN KEY player_ibfk_1;
ALTER TABLE team MODIFY id BIGINT;
DROP INDEX tag ON team;
INSERT INTO team VALUES (4, 'red');
ALTER TABLE player DROP team_id;
ALTER TABLE member MODIFY team_id BIGINT;
ALTER TABLE member ADD FOREIGN KEY (team_id) REFERENCES team (id) ON DELETE CASCADE;
ALTER TABLE team CHANGE id team_no BIGINT NOT NULL;
DELETE FROM team WHERE team_no = 1;
-- The target still has the row that the cascade removed when this arrives.
CREATE UNIQUE INDEX one_badge ON member (badge);
-- [after a restart]
DELETE FROM team WHERE team_no = 2;
INSERT INTO member VALUES (3, 3, 7);
