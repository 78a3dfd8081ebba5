// Starts and stops a broker. Owns its settings, `broker.conf` and its metrics.
export { readBrokerConf } from "./broker-conf.js";
export type { BrokerOptions } from "./options.js";
export { type Broker, startBroker } from "./start-broker.js";
