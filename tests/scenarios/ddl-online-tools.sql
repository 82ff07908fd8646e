-- The statements of gh-ost (accounts) and pt-online-schema-change (orders), whose child's foreign key is rebuilt.
-- resyncs: accounts, orders, _accounts_del, _orders_old, items
-- [schema]
CREATE TABLE accounts (id INT PRIMARY KEY, plan VARCHAR(5));
CREATE TABLE orders (id INT PRIMARY KEY, total INT);
CREATE TABLE items (id INT PRIMARY KEY, order_id INT, CONSTRAINT of_order FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
-- [rows]
INSERT INTO accounts VALUES (1, 'free'), (2, 'paid');
INSERT INTO orders VALUES (1, 10), (2, 20);
INSERT INTO items VALUES (1, 1), (2, 2);
-- [changes]
create /* gh-ost */ table `{db}`.`_accounts_ghc` (id bigint unsigned auto_increment, last_update timestamp not null DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  hint varchar(64) charset ascii not null, value varchar(4096) charset ascii not null, primary key(id), unique key hint_uidx(hint)) auto_increment=256 comment='gh-ost changelog';
create /* gh-ost */ table `{db}`.`_accounts_gho` like `{db}`.`accounts`;
alter /* gh-ost */ table `{db}`.`_accounts_gho` add seats int not null default 1 after id;
insert /* gh-ost */ into _accounts_ghc (hint, value) values ('state', 'copying') on duplicate key update value = values(value);
insert /* gh-ost */ ignore into _accounts_gho (id, plan) select id, plan from accounts;
create /* gh-ost */ table `{db}`.`_accounts_del` (id int auto_increment primary key) engine=InnoDB comment='ghost-cut-over-sentry';
drop /* gh-ost */ table if exists `{db}`.`_accounts_del`;
rename /* gh-ost */ table `{db}`.`accounts` to `{db}`.`_accounts_del`, `{db}`.`_accounts_gho` to `{db}`.`accounts`;
drop /* gh-ost */ table if exists _accounts_ghc, _accounts_del;
UPDATE accounts SET seats = 4 WHERE id = 2;
CREATE TABLE _orders_new (id INT NOT NULL, total BIGINT, PRIMARY KEY (id)) ENGINE=InnoDB;
CREATE TRIGGER pt_osc_upd AFTER UPDATE ON orders FOR EACH ROW BEGIN DELETE IGNORE FROM _orders_new WHERE id <=> OLD.id; REPLACE INTO _orders_new VALUES (NEW.id, NEW.total); END;
INSERT LOW_PRIORITY IGNORE INTO _orders_new SELECT * FROM orders LOCK IN SHARE MODE;
UPDATE orders SET total = 11 WHERE id = 1;
RENAME TABLE orders TO _orders_old, _orders_new TO orders;
ALTER TABLE items DROP FOREIGN KEY of_order, ADD CONSTRAINT _of_order FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE;
DROP TABLE IF EXISTS _orders_old;
-- [after a restart]
DELETE FROM orders WHERE id = 2;
