-- Tables that keep no rows, share them, or have a form that InnoDB lacks.
-- needs: mysql 50700
-- gtids: off
-- resyncs: january, february, all_months, void
-- [schema]
CREATE TABLE january (id INT PRIMARY KEY) ENGINE=MyISAM;
CREATE TABLE february (id INT PRIMARY KEY) ENGINE=MyISAM;
-- [rows]
INSERT INTO january VALUES (1);
-- [changes]
CREATE TABLE all_months (id INT PRIMARY KEY) ENGINE=MERGE UNION=(january, february) INSERT_METHOD=LAST;
INSERT INTO all_months VALUES (2);
INSERT INTO january VALUES (3);
DELETE FROM all_months WHERE id = 1;
CREATE TABLE void (id INT PRIMARY KEY) ENGINE=BLACKHOLE;
INSERT INTO void VALUES (1);
CREATE TABLE numbered (shelf INT, n INT AUTO_INCREMENT, PRIMARY KEY (shelf, n)) ENGINE=MyISAM;
INSERT INTO numbered (shelf) VALUES (1), (2), (1);
-- [after a restart]
SET default_storage_engine = BLACKHOLE;
DROP TABLE void;
CREATE TABLE void (id INT PRIMARY KEY);
INSERT INTO void VALUES (2);
TRUNCATE february;
CREATE TABLE circle (id INT PRIMARY KEY) ENGINE=MERGE UNION=(circle_next);
RENAME TABLE circle TO circle_next;
DROP TABLE circle_next;
