import { JettisonError, quote } from "../api/index.js";
import { asDataVersion } from "../format/index.js";
import {
  type Command,
  decodeBody,
  encodeBody,
  ExtensionCode,
  type Handlers,
  MASTER_ID,
  RequestCode,
  SEQUENCE_FIELD,
  textField,
} from "../remoting/index.js";
import type { Attendance } from "./attendance.js";
import { isPeriodicTable } from "./broker-group.js";
import { type KvConfigManager, ORDER_TOPIC_NAMESPACE } from "./kv-config-manager.js";
import { readChanges, readIdentity, readRegistration } from "./registration-body.js";
import type { RouteInfoManager } from "./route-info-manager.js";
import type { LiveBroker } from "./types.js";

export interface Liveness {
  brokerTimeoutMs: number;
  scanIntervalMs: number;
}

/** Brokers coming, staying and going. All of these need an admin account. */
export function brokerHandlers(
  routes: RouteInfoManager,
  kv: KvConfigManager,
  attendance: Attendance,
  liveness: Liveness,
): Handlers {
  const touch = (request: Command): LiveBroker | undefined =>
    routes.touch({ clusterName: textField(request, "clusterName"), brokerAddr: textField(request, "brokerAddr") });

  /** Gives the number of topics that it applies to. */
  const setWriteWiped = (request: Command, wiped: boolean): number => {
    const brokerName = textField(request, "brokerName");
    const group = routes.groups.get(brokerName);
    if (!group) throw new JettisonError("INVALID_ARGUMENT", `No broker named ${quote(brokerName)} is registered.`);
    group.writeWiped = wiped;
    return group.topicNames().length;
  };

  return {
    [RequestCode.REGISTER_BROKER]: (request, connection) => {
      const registration = readRegistration(request, liveness.brokerTimeoutMs);
      const { identity, order, timeoutMs } = registration;
      routes.registerBroker(registration, connection);
      const group = routes.groups.get(identity.brokerName);
      if (identity.brokerId === MASTER_ID && group?.members.get(MASTER_ID)?.channel === connection) {
        const isWhole = order !== undefined || isPeriodicTable(registration.topics);
        const names = isWhole ? group.topicNames() : registration.topics.keys();
        attendance.noteRegistration(identity, connection, names, isWhole);
      }
      // The scan decides when a broker has been silent for too long, not the connection's own idle timer.
      connection.allowIdleFor(timeoutMs + 2 * liveness.scanIntervalMs);

      const members = identity.brokerId === MASTER_ID ? undefined : group?.members;
      const master = members?.get(MASTER_ID);
      const table = kv.namespace(ORDER_TOPIC_NAMESPACE);
      return {
        fields: {
          masterAddr: master?.identity.brokerAddr,
          haServerAddr: master?.haServerAddr,
          [SEQUENCE_FIELD]: order?.sequence,
        },
        body: table && encodeBody({ table }),
      };
    },

    [ExtensionCode.REGISTER_CHANGES]: (request, connection) => ({
      body: encodeBody({ applied: routes.registerChanges(readChanges(request), connection) }),
    }),

    [RequestCode.UNREGISTER_BROKER]: async (request, connection) => {
      const identity = readIdentity(request);
      await routes.submitUnregistration(identity, connection);
      attendance.leave(identity.brokerName, connection);
      return {};
    },

    [RequestCode.QUERY_DATA_VERSION]: (request) => {
      const theirs = asDataVersion(decodeBody(request));
      const broker = touch(request);
      const same = broker?.inStep && JSON.stringify(broker.dataVersion) === JSON.stringify(theirs);
      return { fields: { changed: !same }, body: broker && encodeBody(broker.dataVersion) };
    },

    [RequestCode.BROKER_HEARTBEAT]: (request) => {
      if (touch(request)) return {};
      throw new JettisonError("REMOTE_ERROR", "This broker is not registered. Register it first.");
    },

    [RequestCode.WIPE_WRITE_PERM_OF_BROKER]: (request) => ({
      fields: { wipeTopicCount: setWriteWiped(request, true) },
    }),

    [RequestCode.ADD_WRITE_PERM_OF_BROKER]: (request) => ({ fields: { addTopicCount: setWriteWiped(request, false) } }),
  };
}
