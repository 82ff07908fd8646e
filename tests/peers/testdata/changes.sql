SET sql_mode = '';
BEGIN;
INSERT INTO types SELECT 2, flag, bit1, bit10, bit64, i8, u8, i16, u16, i24, u24, i32, u32, i64, 18446744073709551615, f32, f64, money, huge,
  fixed, name, latin, story, raw, varraw, lump, doc, size, tags, y, day, clock, clock6, at0, at3, at6, ts0, ts3, spot, shape FROM types;
INSERT INTO types (id) VALUES (3);
INSERT INTO defaults VALUES ('eu', 1, NULL, NULL, -0.01, 'small', NULL, '2026-01-02 03:04:05', '2026-01-02 03:04:05'),
  ('Zoë', 2, 0, '', 1.28, 'large', '1000-01-01', '2026-01-02 03:04:00', '2026-01-02 03:04:00');
COMMIT;
UPDATE types SET name = 'Ada', f32 = 0.1, f64 = 0.00012345, tags = '', bit10 = 0, money = 0, doc = '[]' WHERE id = 3;
UPDATE defaults SET n = 8 WHERE n = 1;
DELETE FROM defaults WHERE n = 2;
INSERT INTO edges VALUES (1, '-838:59:58.500', '0000-00-00', '0000-00-00 00:00:00', '0000-00-00 00:00:00');
ALTER TABLE edges ADD COLUMN extra VARCHAR(9) NOT NULL DEFAULT 'x';
TRUNCATE edges;
INSERT INTO outbox VALUES ('e1', 'order', 'o-7', 'created', '{"total": 12}');
DELETE FROM outbox;
INSERT INTO defaults VALUES ('end', 9, 1, 'end', 1, 'small', '2026-01-02', '2026-01-02 03:04:05', '2026-01-02 03:04:05');
SET sql_mode = DEFAULT;
