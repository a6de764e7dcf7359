# A cube within each window.
apiVersion: rillway.dev/v1alpha1
kind: StreamingQuery
metadata:
  name: q
spec:
  checkpoint:
    location: checkpoint
  shufflePartitions: 2
  sink:
    format: console
    outputMode: complete
  sources:
  - format: json
    name: ev
    options:
      maxFilesPerTrigger: 1
      path: input/ev
    schema: id INT,k STRING,v DOUBLE,ts TIMESTAMP,tags ARRAY<STRING>,j STRING,s STRUCT<x:INT,y:STRING>
    watermark:
      column: ts
      delay: 10 seconds
  sql: |
    SELECT window.end, k, count(*) AS n FROM ev GROUP BY window(ts, '1 minute'), CUBE (k)
  trigger:
    availableNow: {}
