// The name server. Owns the routes, and what it remembers of brokers that are away.
export { type NameServer, type NameServerOptions, startNameServer } from "./start-name-server.js";
