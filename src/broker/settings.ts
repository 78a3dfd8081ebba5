import type { Credentials } from "../remoting/index.js";

export const HOUR_MS = 3_600_000;

/** The broker's own options, checked and with their defaults. */
export interface Settings {
  clusterName: string;
  brokerName: string;
  nameServers: string[];
  namesrvCredentials: Credentials | undefined;
  registerIntervalMs: number;
  advertise: string | undefined;
  autoCreateTopics: boolean;
  autoCreateQueues: number;
  autoCreateBlockMs: number;
  autoCreateGroups: boolean;
  /** The bits that no topic of this broker may exceed. */
  perm: number;
  traceTopic: boolean;
  maxHeldPulls: number;
}
