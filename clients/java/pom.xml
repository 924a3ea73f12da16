<?xml version="1.0" encoding="UTF-8"?>
<!-- Describes the jar to Maven and Gradle. The script `build` makes it, with Rust and the JDK alone. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ringway</groupId>
  <artifactId>ringway</artifactId>
  <version>0.3.0</version>
  <name>ringway</name>
  <description>Consistent hashing in your process, kept current by a ringway server</description>
  <licenses>
    <license><name>MIT</name></license>
    <license><name>Apache-2.0</name></license>
  </licenses>
</project>
