# search.properties: topics is taken for Debezium's, whose records lack cascades and truncates; import the source too for an exact copy. If another program writes them, name the key.converter StringConverter, or give the result topics in place of format and tables
# search.properties: owns_rows is not set: a table that already has rows on the target waits until you set it, to true if they all came from the source, or to false if some are the target's own
name: bi
format: debezium
sinks:
  search:
    type: elasticsearch
    url: http://search.example:9200
    tables: [shop.users]
    index: bi.shop.users
