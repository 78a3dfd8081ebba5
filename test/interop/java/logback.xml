<!-- Errors go to standard error, where a failing test shows them. -->
<configuration>
  <appender name="stderr" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder>
      <pattern>%d{HH:mm:ss.SSS} %level %logger: %msg%n%ex{5}</pattern>
    </encoder>
  </appender>
  <root level="ERROR">
    <appender-ref ref="stderr" />
  </root>
</configuration>
