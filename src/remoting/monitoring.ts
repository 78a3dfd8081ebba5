// Loaded only when a metrics port is asked for. Elsewhere, import its types alone.
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { collectDefaultMetrics, Counter, Gauge, Registry } from "prom-client";
import { errorMessage } from "../api/index.js";

/** Read at each scrape, so that the hot path only has to keep plain numbers. */
export interface Metric {
  /** Gets the prefix `jettison_`. A name that ends in `_total` is a counter, any other a gauge. */
  name: string;
  help: string;
  /** With a label, `read` gives pairs of its value and the metric's. */
  label?: string;
  read: () => number | Iterable<readonly [string | number, number]>;
}

export interface MonitoringSource {
  metrics: readonly Metric[];
  /** Sent as JSON, with status 200 if `ok` and 503 if not. */
  health?: () => { ok: boolean; [detail: string]: unknown };
}

const MAX_CONNECTIONS = 64;
const REQUEST_TIMEOUT_MS = 10_000;

let processMetrics: Registry | undefined;

/** An HTTP server for /metrics and /health, which does not listen yet. */
export function monitoringServer(source: MonitoringSource): Server {
  // The process's collectors cannot be stopped, so all servers share one set.
  if (!processMetrics) collectDefaultMetrics({ register: (processMetrics = new Registry()) });
  const registry = Registry.merge([processMetrics]);
  for (const metric of source.metrics) register(registry, metric);

  const answer = async ({ url, method }: IncomingMessage, response: ServerResponse): Promise<void> => {
    const path = url?.split("?")[0];
    if (method !== "GET" && method !== "HEAD") return send(response, 405, "Use GET.");
    if (path === "/metrics") return send(response, 200, await registry.metrics(), registry.contentType);
    if (path !== "/health") return send(response, 404, "Ask for /metrics or /health.");
    const health = source.health?.() ?? { ok: true };
    send(response, health.ok ? 200 : 503, JSON.stringify(health), "application/json");
  };
  const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS }, (request, response) => {
    answer(request, response).catch((error) => send(response, 500, errorMessage(error)));
  });
  server.maxConnections = MAX_CONNECTIONS;
  // A failed accept, as when descriptors run out, costs one scrape and must not end the process.
  return server.on("error", () => {});
}

function register(registry: Registry, { name, help, label, read }: Metric): void {
  const collect = (): void => {
    metric.reset();
    const values = read();
    if (typeof values === "number") metric.inc(values);
    else for (const [text, value] of values) metric.inc({ [label!]: text }, value);
  };
  const config = { name: `jettison_${name}`, help, labelNames: label ? [label] : [], registers: [registry], collect };
  const metric: Counter = name.endsWith("_total") ? new Counter(config) : new Gauge(config);
}

function send(response: ServerResponse, status: number, body: string, type = "text/plain; charset=utf-8"): void {
  response.writeHead(status, { "content-type": type }).end(body);
}
