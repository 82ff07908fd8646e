-- Compressed transactions, one with a partial JSON update.
-- needs: mysql 80020
-- resyncs: docs
-- [schema]
CREATE TABLE docs (id INT PRIMARY KEY, doc JSON);
CREATE TABLE lines_ (id INT PRIMARY KEY, line TEXT);
-- [rows]
INSERT INTO docs VALUES (1, JSON_OBJECT('a', 'long enough', 'b', 'to patch', 'pad', REPEAT('.', 999)));
-- [changes]
SET binlog_transaction_compression = ON, binlog_row_value_options = PARTIAL_JSON;
BEGIN;
INSERT INTO lines_ VALUES (1, REPEAT('ab', 9000)), (2, REPEAT('cd', 9000));
UPDATE docs SET doc = JSON_SET(doc, '$.a', 1, '$.b', 2);
COMMIT;
DELETE FROM lines_ WHERE id = 1;
