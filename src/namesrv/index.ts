// The name server. Owns the routes.
export { type NameServer, type NameServerOptions, startNameServer } from "./start-name-server.js";
