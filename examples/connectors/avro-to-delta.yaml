# Appends Avro records from a secured Kafka to a Delta table. The columns are those of the subject's latest schema.
apiVersion: rillway.dev/v1alpha1
kind: StreamingQuery
metadata: {name: avro-to-delta}
spec:
  sources:
    - name: payments
      format: kafka
      options:
        kafka.bootstrap.servers: $(BROKERS)
        kafka.security.protocol: SASL_SSL
        kafka.ssl.ca.location: ca.crt
        kafka.sasl.mechanism: SCRAM-SHA-512
        kafka.sasl.username: $(KAFKA_USER)
        kafka.sasl.password: $(KAFKA_PASSWORD)
        kafka.group.id: avro-to-delta
        subscribe: avro-payments
        startingOffsets: earliest
        valueFormat: avro
        schemaRegistry.url: $(REGISTRY_URL)
        schemaRegistry.username: $(REGISTRY_USER)
        schemaRegistry.password: $(REGISTRY_PASSWORD)
  sql: SELECT *, to_date(_metadata.timestamp) AS day FROM payments
  sink:
    format: delta
    options: {path: lake/payments, partitionBy: day, mergeSchema: true}
  trigger: {processingTime: 1 minute}
