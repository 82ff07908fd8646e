# Export SOURCE_PASSWORD before you run this.
name: maxwell
source:
  url: mysql://maxwell:${SOURCE_PASSWORD}@db.example:3306
  tables: [shop.log_*, shop.users]
  start:
    maxwell: {}
  signal_table: maxwell.bootstrap
kafka:
  brokers: ['kafka.example:9092']
format: maxwell
topic: cdc.{database}
partition:
  by: primary_key
maxwell:
  ddl: true
tables:
  shop.users:
    transforms:
      - filter: '!(string(name) == "test")'
