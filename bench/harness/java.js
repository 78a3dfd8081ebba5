import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";

const PROJECT = join(import.meta.dirname, "../java");

/** The collector settings of RocketMQ's own start scripts. */
const FOR_SPEED = [
  ...["-XX:+UseG1GC", "-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25", "-XX:InitiatingHeapOccupancyPercent=30"],
  "-XX:+AlwaysPreTouch",
];
/** Those settings would inflate start-up time and memory, so these are measured with a heap that grows on demand. */
const FOR_THRIFT = ["-XX:+UseSerialGC", "-Xms32m", "-Xmx1g"];

const OPENED_PACKAGES = ["java.net", "java.nio", "sun.nio.ch", "jdk.internal.ref", "jdk.internal.misc"];

/** Builds the Java peers. Gives undefined where there is no Java or Maven, and throws if the build fails. */
export function buildJava({ javaHeap }) {
  const java = spawnSync("java", ["--version"], { encoding: "utf8" });
  if (java.status !== 0 || spawnSync("mvn", ["--version"]).status !== 0) return undefined;
  const build = spawnSync("mvn", ["--batch-mode", "--quiet"], { cwd: PROJECT, encoding: "utf8" });
  if (build.status !== 0) {
    throw new Error(`Maven could not build bench/java. To run without RocketMQ, add --no-java.\n${build.stdout}`);
  }
  const jars = readFileSync(join(PROJECT, "target/classpath"), "utf8");
  return {
    runtime: java.stdout.split("\n")[0],
    rocketmq: /rocketmq-store-([\d.]+)\.jar/.exec(jars)[1],
    command: (mainClass, { home, thrifty }) => [
      "java",
      ...(thrifty ? FOR_THRIFT : [...FOR_SPEED, `-Xms${javaHeap}`, `-Xmx${javaHeap}`]),
      ...OPENED_PACKAGES.map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
      "-Djava.net.preferIPv4Stack=true",
      // Spares the servers the making of a certificate at each start.
      "-Dtls.server.mode=disabled",
      `-Duser.home=${home}`,
      `-Drocketmq.home.dir=${home}`,
      `-Drmq.logback.configurationFile=${join(PROJECT, "logback.xml")}`,
      ...["-cp", [join(PROJECT, "target/classes"), jars].join(delimiter)],
      // Keeps the listeners that have no bind setting on 127.0.0.1.
      ...["Loopback", mainClass],
    ],
  };
}
