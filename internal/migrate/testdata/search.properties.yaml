name: bi
format: debezium
sinks:
  search:
    type: opensearch
    url: http://search.example:9200
    tables: [shop.users]
    index: bi.{database}.{table}
