<?xml version="1.0" encoding="UTF-8"?>
<!-- Nothing is built from this file. It names the jars with which Flink reaches Kafka and S3. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.rillway</groupId>
  <artifactId>flink-connectors</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <!-- Each of these jars holds all that it needs. -->
  <dependencies>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-sql-connector-kafka</artifactId>
      <version>5.0.0-2.2</version>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-s3-fs-presto</artifactId>
      <!-- The version of apache-flink-libraries in requirements.txt. -->
      <version>2.3.0</version>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
