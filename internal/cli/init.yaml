# Check this with `binwake doctor`, then start it with `binwake run`.

# Topics are named {name}.{database}.{table}.
name: {{quote .Name}}

source:
  # The user needs SELECT, REPLICATION SLAVE and REPLICATION CLIENT.
  url: {{quote .Source.URL}}
  # * matches within a name.
  tables:{{range .Tables}}
    - {{quote .}}{{end}}

kafka:
  # With no brokers, `binwake run` holds one itself, and keeps its data in .binwake.
  brokers: []
  # A table's partitions are applied side by side.
  partitions: 1
  # A sink that is down for longer than this needs a resync.
  retention: 7d

sinks:
  target:
    type: mysql
    url: {{quote .Target.URL}}{{if .Target.Database}}
    # Every table goes to this database, under its own name.
    targets: {"*.*": {{quote (print .Target.Database ".*")}}}{{end}}
    # none changes no table. basic creates tables, and adds and widens columns.
    # follow also renames and drops, and deletes rows that the source does not have.
    schema_evolution: basic

# Settings for single tables:
# tables:
#   shop.customers:
#     exclude_columns: [password_hash]
#     topic: {partitions: 6}

# The web page, health checks and metrics. Any address but loopback needs a token.
# http:
#   address: 127.0.0.1:8080
