import { JettisonError, quote } from "../api/index.js";

export const DEFAULT_NAMESRV_PORT = 9876;
export const MAX_PORT = 65_535;

/** `[v6]:port`, `host:port`, or `v6:port` without brackets, which is how a Java broker advertises IPv6. */
const ADDRESS = /^(?:\[(?<bracketed>[\w:.%]+)\]|(?<name>[\w.-]+)|(?<bare>[\w.%]*:[\w:.%]+)(?=:))(?::(?<port>\d+))?$/;

export function formatAddress(host: string, port: number): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export function parseAddress(address: string, defaultPort?: number): { host: string; port: number } {
  const parts = address.length <= 300 ? ADDRESS.exec(address)?.groups : undefined;
  const host = parts?.bracketed ?? parts?.name ?? parts?.bare;
  const port = Number(parts?.port ?? defaultPort);
  if (host && port >= 1 && port <= MAX_PORT) return { host, port };
  throw new JettisonError("INVALID_ARGUMENT", `${quote(address)} is not an address. Write it as host:port.`);
}

/** One address or several, separated by semicolons (as RocketMQ has it), commas or spaces. The port defaults to 9876. */
export function parseNameServers(addresses: string | readonly string[]): string[] {
  const texts = [addresses].flat().flatMap((text) => (typeof text === "string" ? text.split(/[;,\s]+/) : []));
  const endpoints = texts.filter(Boolean).map((text) => parseAddress(text, DEFAULT_NAMESRV_PORT));
  if (endpoints.length > 0) return [...new Set(endpoints.map(({ host, port }) => formatAddress(host, port)))];
  throw new JettisonError("INVALID_ARGUMENT", "No name server is given. Give its address, such as 127.0.0.1:9876.");
}
