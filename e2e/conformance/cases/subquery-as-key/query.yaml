apiVersion: rillway.dev/v1alpha1
kind: StreamingQuery
metadata:
  name: subquery-as-key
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
    schema: id INT,k STRING,n INT,ts TIMESTAMP,tags ARRAY<STRING>
    watermark:
      column: ts
      delay: 10 seconds
  sql: SELECT k IN (SELECT k FROM dim) m,count(*) c FROM ev GROUP BY k IN (SELECT
    k FROM dim)
  tables:
  - format: csv
    name: dim
    options:
      path: input/dim
    schema: k STRING,name STRING,n BIGINT
  trigger:
    availableNow: {}
