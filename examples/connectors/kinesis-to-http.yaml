# Posts the large payments of a Kinesis stream to a service. The usual `AWS_*` variables give credentials and region.
apiVersion: rillway.dev/v1alpha1
kind: StreamingQuery
metadata: {name: kinesis-to-http}
spec:
  sources:
    - name: payments
      format: kinesis
      schema: id BIGINT, amount DOUBLE
      options:
        streamName: payments
        initialPosition: trim_horizon
        valueFormat: json
        consumerMode: efo
        consumerName: large-payments
  sql: SELECT id, amount, _metadata.partitionKey AS card FROM payments WHERE amount > 1000
  sink:
    format: http
    options: {url: $(ALERTS_URL), header.Authorization: Bearer $(ALERTS_TOKEN), maxRowsPerRequest: 100}
  trigger: {realTime: {}}
