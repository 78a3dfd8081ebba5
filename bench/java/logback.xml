<?xml version="1.0" encoding="UTF-8"?>
<!-- Both sides log only their errors while they are measured. -->
<configuration>
  <appender name="stderr" class="org.apache.rocketmq.logging.ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder>
      <pattern>%level %logger: %message%n</pattern>
    </encoder>
  </appender>
  <root level="ERROR">
    <appender-ref ref="stderr" />
  </root>
</configuration>
