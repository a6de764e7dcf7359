# Subtotals, updated.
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
    outputMode: update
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
    SELECT k, id % 2 AS odd, grouping_id() AS level, count(*) AS n, sum(v) AS total FROM ev GROUP BY ROLLUP (k, id % 2)
  trigger:
    availableNow: {}
