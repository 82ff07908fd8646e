# Export SOURCE_PASSWORD before you run this.
# instance.properties: kafka.bootstrap.servers is in canal.properties; without kafka.brokers, binwake run uses its embedded broker
# instance.properties: canal.instance.tsdb.enable was not carried over: binwake does not need it
name: canal
source:
  url: mysql://canal:${SOURCE_PASSWORD}@db.example:3306
  tables: [shop.*]
  exclude_tables: [shop.tmp_*]
  start:
    position: binlog.000003:812
kafka:
  partitions: 3
format: canal
topic: example
partition:
  by: primary_key
tables:
  shop.users:
    exclude_columns: [password, ssn]
