// The Node client. Owns its connections, its copy of the routes, and its consumers.
export type { Client } from "./client.js";
export { connect } from "./connect.js";
export { describeServer, PartialFailureError } from "./outcomes.js";
export type {
  ConnectOptions,
  ListOptions,
  OnBroker,
  Outcomes,
  RemoteTopicInfo,
  RemoteTopicSummary,
  ServerFailure,
  ServerOutcome,
} from "./types.js";
