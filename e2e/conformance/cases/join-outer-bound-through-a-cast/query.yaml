# Join outer bound through a cast.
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
    outputMode: append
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
  - format: json
    name: cl
    options:
      maxFilesPerTrigger: 1
      path: input/cl
    schema: id INT,k STRING,ts TIMESTAMP
    watermark:
      column: ts
      delay: 10 seconds
  sql: select e.id,c.id cid from ev e left join cl c on e.k=c.k and cast(c.ts as long)
    >= cast(e.ts as long) and cast(c.ts as long) <= cast(e.ts as long)+60
  trigger:
    availableNow: {}
