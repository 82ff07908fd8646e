# Export SINK_REPORTS_PASSWORD, SOURCE_PASSWORD before you run this.
# source.json: security.protocol is not set, so Kafka is reached without TLS; if the worker's settings have it, copy them into this file
# source.json: database.server.id, max.queue.size went unused, as binwake needs no such setting
# sink.properties: owns_rows is not set: a table that already has rows on the target waits until you set it, to true if they all came from the source, or to false if some are the target's own
name: bi
source:
  url: mysql://debezium:${SOURCE_PASSWORD}@db.example:3306
  tables: ['/(?i)shop\.(users|orders)/', '/(?is:shop\.log_.*)/']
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
      - flatten: {}
      - rename: {name: title}
      - route: {match: bi\.shop\.(.*), topic: cdc_$1}
  /(?i:shop\.users)/:
    exclude_columns: [password]
    transforms:
      - mask: {columns: [ssn], value: '***'}
      - flatten: {}
      - rename: {name: title}
      - route: {match: bi\.shop\.(.*), topic: cdc_$1}
sinks:
  reports:
    type: mysql
    url: mysql://copier:${SINK_REPORTS_PASSWORD}@reports.example:3307
    tables: [shop.*]
    targets:
      '*.*': reports.cdc_*
