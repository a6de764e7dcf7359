<?xml version="1.0" encoding="UTF-8"?>
<!-- Nothing is built from this file. It names the jars with which Spark reads S3. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.rillway</groupId>
  <artifactId>spark-s3</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-aws</artifactId>
      <!-- The version of the Hadoop jars inside pyspark. -->
      <version>3.5.0</version>
    </dependency>
  </dependencies>
</project>
