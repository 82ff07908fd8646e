CREATE TABLE customers (
  id BIGINT UNSIGNED PRIMARY KEY,
  name VARCHAR(40) NOT NULL,
  tier ENUM('basic', 'gold'),
  photo BLOB,
  home POINT,
  joined TIMESTAMP(3) NULL
);
CREATE TABLE orders (
  customer BIGINT UNSIGNED,
  number INT,
  total DECIMAL(30, 10),
  due DATE,
  placed DATETIME(6),
  PRIMARY KEY (customer, number),
  FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE carts (id INT PRIMARY KEY, age TIME);
