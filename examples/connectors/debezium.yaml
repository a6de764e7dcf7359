# Mirrors a topic of Debezium's change events into a table. The JSON converter has `schemas.enable=false`.
apiVersion: rillway.dev/v1alpha1
kind: StreamingQuery
metadata: {name: mirror-customers}
spec:
  sources:
    - name: changes
      format: kafka
      schema: "op STRING, after STRUCT<id: BIGINT, email: STRING>"
      options:
        kafka.bootstrap.servers: $(BROKERS)
        subscribe: shop.public.customers
        startingOffsets: earliest
        valueFormat: json
        keyFormat: json
        keySchema: id BIGINT
  # A key's changes are in one partition, so its offsets order them. A tombstone has only its key.
  sql: |
    SELECT _metadata.key.id, after.email, _metadata.offset AS change_offset, op FROM changes
  sink:
    format: postgres
    options:
      url: $(DATABASE_URL)
      password: $(DATABASE_PASSWORD)
      table: customers
      keys: id
      sequenceBy: change_offset
      deleteWhen: op IS NULL OR op = 'd'
      exceptColumns: op
