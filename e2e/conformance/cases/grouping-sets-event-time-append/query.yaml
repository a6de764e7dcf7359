apiVersion: rillway.dev/v1alpha1
kind: StreamingQuery
metadata:
  name: grouping-sets-event-time-append
spec:
  checkpoint:
    location: checkpoint
  shufflePartitions: 2
  sink:
    format: console
    outputMode: append
  sources:
  - format: json
    name: ev
    options:
      maxFilesPerTrigger: 1
      path: input/ev
    schema: id INT,k STRING,n INT,ts TIMESTAMP,tags ARRAY<STRING>
    watermark:
      column: ts
      delay: 10 seconds
  sql: SELECT ts,k,count(*) c FROM ev GROUP BY ROLLUP(ts,k)
  tables:
  - format: csv
    name: dim
    options:
      path: input/dim
    schema: k STRING,name STRING,n BIGINT
  trigger:
    availableNow: {}
