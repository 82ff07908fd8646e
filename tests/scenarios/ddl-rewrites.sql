-- ALTERs that change rows without row events, in ways that a target cannot work out.
-- resyncs: narrowed, filled, rekeyed, readded, retyped, merged
-- [schema]
CREATE TABLE narrowed (id INT PRIMARY KEY, price DECIMAL(6,3), name VARCHAR(8), level ENUM('a', 'b', 'c'), opt INT);
CREATE TABLE filled (id INT PRIMARY KEY);
CREATE TABLE rekeyed (a INT NOT NULL, b INT NOT NULL, PRIMARY KEY (a));
CREATE TABLE readded (id INT PRIMARY KEY, v INT);
CREATE TABLE retyped (id INT PRIMARY KEY, v VARBINARY(4));
CREATE TABLE merged (k DECIMAL(4,1) PRIMARY KEY, v INT);
-- [rows]
INSERT INTO narrowed VALUES (1, 9.995, 'eightlet', 'c', NULL);
INSERT INTO filled VALUES (1), (2);
INSERT INTO rekeyed VALUES (1, 20), (2, 10);
INSERT INTO readded VALUES (1, 1);
INSERT INTO retyped VALUES (1, 'x');
INSERT INTO merged VALUES (1.4, 1), (2.6, 2);
-- [changes]
SET sql_mode = '', timestamp = 1400000000;
ALTER TABLE narrowed MODIFY price DECIMAL(6,2), MODIFY name VARCHAR(2), MODIFY level ENUM('a', 'b'), MODIFY opt INT NOT NULL;
ALTER TABLE filled ADD born DATETIME DEFAULT NOW();
ALTER TABLE rekeyed DROP PRIMARY KEY, ADD PRIMARY KEY (b);
INSERT INTO rekeyed VALUES (1, 30);
ALTER TABLE rekeyed DROP PRIMARY KEY, ADD n INT AUTO_INCREMENT PRIMARY KEY;
ALTER TABLE readded DROP v, ADD v INT DEFAULT 8;
ALTER TABLE retyped DROP v, ADD v JSON;
ALTER TABLE merged MODIFY k INT;
UPDATE merged SET v = 9 WHERE k = 3;
