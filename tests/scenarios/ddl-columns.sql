-- Columns come, go, move and trade names, with rows between the steps.
-- [schema]
CREATE TABLE stock (sku INT PRIMARY KEY, low INT, high INT, bin CHAR(4), note TEXT, KEY by_low (low), UNIQUE KEY (bin, high));
-- [rows]
INSERT INTO stock VALUES (1, 5, 50, 'A1', 'first'), (2, 6, 60, 'A2', NULL);
-- [changes]
ALTER TABLE stock CHANGE low high INT, CHANGE high low INT;
INSERT INTO stock (sku, high, low, bin) VALUES (3, 7, 70, 'A3');
ALTER TABLE stock CHANGE low high INT AFTER sku, CHANGE high low INT;
ALTER TABLE stock ADD (weight DECIMAL(6,2) NOT NULL DEFAULT 1.5, flags BIT(3) DEFAULT b'101', raw VARBINARY(4) DEFAULT 0x00FF);
UPDATE stock SET weight = 2 WHERE sku = 2;
ALTER TABLE stock DROP note, CHANGE bin note CHAR(8) FIRST;
ALTER TABLE stock ADD kind ENUM('loose', 'boxed') NOT NULL, ADD made DATE NOT NULL DEFAULT '2001-02-03', ALTER weight SET DEFAULT -9;
INSERT INTO stock (sku, note, kind) VALUES (4, 'longer', 'boxed');
ALTER TABLE stock MODIFY kind ENUM('bulk', 'boxed', 'loose') NOT NULL, MODIFY sku BIGINT, MODIFY made DATE;
SET time_zone = '+05:30';
ALTER TABLE stock ADD checked TIMESTAMP NULL DEFAULT '2020-06-01 05:30:00', DROP INDEX by_low;
INSERT INTO stock (sku, kind) VALUES (5000000000, 'bulk');
ALTER TABLE stock CHANGE sku SKU BIGINT NOT NULL;
DELETE FROM stock WHERE sku = 1;
-- [after a restart]
ALTER TABLE stock CHANGE SKU id BIGINT NOT NULL, ADD spot POINT, ADD code NCHAR(3), ADD ok BOOL DEFAULT TRUE;
UPDATE stock SET spot = POINT(1, 2), code = 'é' WHERE id = 2;
