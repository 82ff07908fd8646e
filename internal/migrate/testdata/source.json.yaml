# Export SINK_REPORTS_PASSWORD, SOURCE_PASSWORD before you run this.
# source.json: database.server.id was not carried over: binwake does not need it
# source.json: max.queue.size was not carried over: binwake has no such setting
# sink.properties: owns_rows is not set: a table that already has rows on the target waits until you set it, to true if they all came from the source, or to false if some are the target's own
name: bi
source:
  url: mysql://debezium:${SOURCE_PASSWORD}@db.example:3306
  tables: [shop.users, shop.orders, shop.log_*]
  on_binlog_loss: resync
kafka:
  brokers: ['kafka.example:9092']
format: debezium
debezium:
  unsigned_bigints: long
  truncates: false
  schema_changes: true
tables:
  '*.*':
    transforms:
      - flatten: {deletes: tombstone}
      - rename: {name: title}
      - route: {match: bi\.shop\.(.*), topic: cdc_$1}
  shop.users:
    exclude_columns: [password]
    transforms:
      - mask: {columns: [ssn], value: '***'}
      - flatten: {deletes: tombstone}
      - rename: {name: title}
      - route: {match: bi\.shop\.(.*), topic: cdc_$1}
sinks:
  reports:
    type: mysql
    url: mysql://copier:${SINK_REPORTS_PASSWORD}@reports.example:3307
    tables: [shop.log_*, shop.orders, shop.users]
    targets:
      shop.log_*: reports.cdc_*
      shop.orders: reports.cdc_orders
      shop.users: reports.cdc_users
    schema_evolution: basic
