-- needs: mysql 90000
-- [schema]
CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(3));
-- [rows]
INSERT INTO t VALUES (1, STRING_TO_VECTOR('[1.5, -2, 0]')), (2, NULL);
-- [changes]
ALTER TABLE t ADD w VECTOR;
INSERT INTO t VALUES (3, STRING_TO_VECTOR('[3e-9]'), STRING_TO_VECTOR('[0, 0]'));
