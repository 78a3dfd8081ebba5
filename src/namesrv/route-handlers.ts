import { JettisonError, type Logger, quote } from "../api/index.js";
import { asObjects } from "../format/index.js";
import {
  booleanField,
  type BrokerData,
  type Command,
  decodeBody,
  describeCaller,
  encodeBody,
  type Handlers,
  optionalText,
  REMEMBERS_FIELD,
  RequestCode,
  textField,
  type TopicRouteData,
} from "../remoting/index.js";
import type { BrokerGroup } from "./broker-group.js";
import { type KvConfigManager, ORDER_TOPIC_NAMESPACE } from "./kv-config-manager.js";
import { asName, asQueues } from "./registration-body.js";
import type { RouteInfoManager } from "./route-info-manager.js";

type Addresses = Map<number | string, string>;

/** Clients from this version on read quoted broker ids. An older Go client takes every quoted id for the master's. */
const STANDARD_JSON_VERSION = 401;

/** What clients ask. Any account may. */
export function routeHandlers(routes: RouteInfoManager): Handlers {
  return {
    [RequestCode.GET_ROUTEINFO_BY_TOPIC]: (request) => {
      const topic = textField(request, "topic");
      const groups = [...(routes.topics.get(topic) ?? [])].sort((a, b) => (a.brokerName < b.brokerName ? -1 : 1));
      if (groups.length === 0) {
        throw new JettisonError("TOPIC_NOT_FOUND", `No topic route info in name server for the topic ${quote(topic)}.`);
      }
      const route: TopicRouteData<Addresses> = {
        brokerDatas: groups.map((group) => brokerData(group, request)),
        filterServerTable: {},
        queueDatas: groups.map((group) => group.queueData(topic)),
      };
      return { body: encodeBody(route) };
    },

    [RequestCode.GET_BROKER_CLUSTER_INFO]: (request) => {
      const brokerAddrTable = new Map([...routes.groups].map(([name, group]) => [name, brokerData(group, request)]));
      const clusterAddrTable = new Map<string, Set<string>>();
      for (const { cluster, brokerName } of routes.groups.values()) {
        clusterAddrTable.set(cluster, (clusterAddrTable.get(cluster) ?? new Set<string>()).add(brokerName));
      }
      return { fields: { [REMEMBERS_FIELD]: true }, body: encodeBody({ brokerAddrTable, clusterAddrTable }) };
    },

    [RequestCode.GET_BROKER_MEMBER_GROUP]: (request) => {
      const [cluster, brokerName] = [textField(request, "clusterName"), textField(request, "brokerName")];
      const group = routes.groups.get(brokerName);
      const brokerAddrs = group ? brokerData(group, request).brokerAddrs : {};
      return { body: encodeBody({ brokerMemberGroup: { brokerAddrs, brokerName, cluster } }) };
    },

    [RequestCode.GET_ALL_TOPIC_LIST_FROM_NAMESERVER]: () => ({
      body: encodeBody({ topicList: [...routes.topics.keys()] }),
    }),

    [RequestCode.GET_TOPICS_BY_CLUSTER]: (request) => {
      const cluster = textField(request, "cluster");
      const groups = [...routes.groups.values()].filter((group) => group.cluster === cluster);
      return { body: encodeBody({ topicList: new Set(groups.flatMap((group) => group.topicNames())) }) };
    },

    [RequestCode.GET_SYSTEM_TOPIC_LIST_FROM_NS]: () => {
      const groups = [...routes.groups.values()];
      const topicList = new Set(groups.flatMap(({ cluster, brokerName }) => [cluster, brokerName]));
      const [anyBroker] = groups[0]?.members.values() ?? [];
      return { body: encodeBody({ brokerAddr: anyBroker?.identity.brokerAddr, topicList }) };
    },
  };
}

/** Changes to one topic's route. These need an admin account. */
export function topicHandlers(routes: RouteInfoManager, kv: KvConfigManager, logger: Logger): Handlers {
  return {
    [RequestCode.DELETE_TOPIC_IN_NAMESRV]: (request, connection) => {
      const [topic, cluster] = [asName(textField(request, "topic")), optionalText(request, "clusterName")];
      routes.deleteTopic(topic, cluster);
      if (!routes.topics.has(topic)) kv.delete(ORDER_TOPIC_NAMESPACE, topic);
      logger.info({ topic, cluster, caller: describeCaller(request, connection) }, "Deleted a topic's route");
      return {};
    },

    [RequestCode.REGISTER_TOPIC_IN_NAMESRV]: (request) => {
      const topic = asName(textField(request, "topic"));
      const parts = asObjects(decodeBody(request).queueDatas, "queueDatas", { required: true }).map((data) => {
        const brokerName = asName(data.brokerName);
        const group = routes.groups.get(brokerName);
        if (group) return { group, queues: asQueues(data) };
        throw new JettisonError("INVALID_ARGUMENT", `No broker named ${quote(brokerName)} is registered.`);
      });
      routes.checkRoom([topic]);
      for (const { group, queues } of parts) group.putByHand(topic, queues);
      return {};
    },
  };
}

function brokerData(group: BrokerGroup, request: Command): BrokerData<Addresses> {
  const quoted = request.version >= STANDARD_JSON_VERSION || booleanField(request, "acceptStandardJsonOnly");
  const members = [...group.members].sort(([a], [b]) => a - b);
  return {
    brokerAddrs: new Map(members.map(([id, { identity }]) => [quoted ? String(id) : id, identity.brokerAddr])),
    brokerName: group.brokerName,
    cluster: group.cluster,
    enableActingMaster: group.enableActingMaster,
  };
}
