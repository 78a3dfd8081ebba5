import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";

const LOGBACK = join(import.meta.dirname, "../java/logback.xml");

/** The collector settings of RocketMQ's own start scripts. */
const FOR_SPEED = [
  ...["-XX:+UseG1GC", "-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25", "-XX:InitiatingHeapOccupancyPercent=30"],
  "-XX:+AlwaysPreTouch",
];
/** Those settings would inflate start-up time and memory, so these are measured with a heap that grows on demand. */
const FOR_THRIFT = ["-XX:+UseSerialGC", "-Xms32m", "-Xmx1g"];

const OPENED_PACKAGES = ["java.net", "java.nio", "sun.nio.ch", "jdk.internal.ref", "jdk.internal.misc"];

/** Builds the Java peers. Gives undefined where there is no Java or Maven, and throws if the build fails. */
export function buildJava(settings) {
  const java = spawnSync("java", ["--version"], { encoding: "utf8" });
  if (java.status !== 0 || spawnSync("mvn", ["--version"]).status !== 0) return undefined;
  const { command, versionOf } = buildMavenProject("java", settings);
  return { runtime: java.stdout.split("\n")[0], rocketmq: versionOf("rocketmq-store"), command };
}

export function buildMavenProject(folder, { javaHeap }) {
  const project = join(import.meta.dirname, "..", folder);
  const build = spawnSync("mvn", ["--batch-mode", "--quiet"], { cwd: project, encoding: "utf8" });
  if (build.status !== 0) {
    throw new Error(`Maven could not build bench/${folder}. To run without it, add --no-java.\n${build.stdout}`);
  }
  const jars = readFileSync(join(project, "target/classpath"), "utf8");
  return {
    versionOf: (artifact) => new RegExp(`${artifact}-([\\d.]+)\\.jar`).exec(jars)[1],
    command: (mainClass, { home, thrifty }) => [
      "java",
      ...(thrifty ? FOR_THRIFT : [...FOR_SPEED, `-Xms${javaHeap}`, `-Xmx${javaHeap}`]),
      ...OPENED_PACKAGES.map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
      "-Djava.net.preferIPv4Stack=true",
      // Spares the servers the making of a certificate at each start.
      "-Dtls.server.mode=disabled",
      `-Duser.home=${home}`,
      `-Drocketmq.home.dir=${home}`,
      `-Drmq.logback.configurationFile=${LOGBACK}`,
      ...["-cp", [join(project, "target/classes"), jars].join(delimiter)],
      // Keeps the listeners that have no bind setting on 127.0.0.1.
      ...["Loopback", mainClass],
    ],
  };
}
