apiVersion: rillway.dev/v1alpha1
kind: StreamingQuery
metadata:
  name: subquery-in-equals-false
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
  sql: SELECT id FROM ev WHERE (n IN (SELECT n FROM dim WHERE k='a')) = false
  tables:
  - format: csv
    name: dim
    options:
      path: input/dim
    schema: k STRING,name STRING,n BIGINT
  trigger:
    availableNow: {}
