UPDATE orders SET total = total + 0.0000000001 WHERE number = 2;
DELETE FROM orders WHERE customer = 1 AND number = 3;
DELETE FROM customers WHERE id = 2;
UPDATE customers SET id = 4 WHERE id = 3;
ALTER TABLE customers ADD note TEXT;
UPDATE customers SET note = 'moved', home = POINT(0, 0) WHERE id = 1;
TRUNCATE carts;
INSERT INTO carts VALUES (2, '-838:59:59');
