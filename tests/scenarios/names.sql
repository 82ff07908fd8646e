-- Names that are reserved, punctuated, in other scripts, or the same to Kafka.
-- [schema]
CREATE TABLE `select` (`from` INT PRIMARY KEY, `a``b` INT, `?` INT, `%d` INT, `x"y\z` INT, `顧客` TEXT, MiXed INT);
CREATE TABLE `данные` (`ключ` INT PRIMARY KEY);
CREATE TABLE `таблиц` (`ключ` INT PRIMARY KEY);
CREATE TABLE `p.q` (id INT PRIMARY KEY);
CREATE TABLE p_q (id INT PRIMARY KEY);
CREATE TABLE `'); DROP TABLE p_q; -- ?` (id INT PRIMARY KEY);
-- [rows]
INSERT INTO `select` VALUES (1, 2, 3, 4, 5, '''); DROP TABLE p_q; -- \\', 6);
INSERT INTO `данные` VALUES (1);
INSERT INTO `p.q` VALUES (1);
-- [changes]
INSERT INTO `таблиц` VALUES (2);
INSERT INTO p_q VALUES (2);
INSERT INTO `'); DROP TABLE p_q; -- ?` VALUES (3);
ALTER TABLE `select` CHANGE `a``b` `c``d` BIGINT, ADD `e, f` ENUM('it''s', 'a\\b') DEFAULT 'a\\b', DROP mixed;
UPDATE `select` SET `?` = 9;
TRUNCATE `p.q`;
