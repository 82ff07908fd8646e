-- Every control character, in a JSON key and a value. MySQL 5.7.20 prints U+001F bare, and refuses to read that.
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY, doc JSON);
-- [rows]
SET @controls = CONVERT(X'000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f7f' USING utf8mb4);
INSERT INTO t VALUES (1, JSON_OBJECT(@controls, @controls));
-- [changes]
SET @controls = CONVERT(X'000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f7f' USING utf8mb4);
INSERT INTO t VALUES (2, JSON_OBJECT(@controls, @controls));
