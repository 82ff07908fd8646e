# Export SOURCE_PASSWORD before you run this.
name: maxwell
source:
  url: mysql://maxwell:${SOURCE_PASSWORD}@db.example:3306
  tables: [test.users]
  start:
    maxwell: {}
  signal_table: maxwell.bootstrap
format: maxwell
output:
  type: stdout
