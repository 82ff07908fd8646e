# The configuration that template.yaml deploys. Copy it to binwake.yaml, make it yours, and run:
#   binwake template > template.yaml
name: source
source:
  secret: binwake/source
  tables: [bi_portal.new_users, bi_portal.roles, bi_portal.user_roles]
kafka:
  partitions: 3
sinks:
  dev:
    type: mysql
    secret: binwake/dev
    schema_evolution: follow
