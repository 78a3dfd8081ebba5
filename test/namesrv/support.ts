import { startNameServer } from "../../src/namesrv/start-name-server.js";
import { RequestCode } from "../../src/remoting/codes.js";
import { decodeBody, encodeBody } from "../../src/remoting/fields.js";
import { registerBrokerRequest } from "../../src/remoting/registration.js";
import { SimulatedClock } from "../../src/testing/simulated-clock.js";
import { newTopicConfig } from "../../src/format/topic-config.js";
import { closedAfterTest, remotingClient } from "../remoting/support.js";

/** What a Java broker's periodic table always has. */
export const BUILT_IN = ["SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT"];

export const configsOf = (topics) => topics.map((topic) => newTopicConfig(topic, 4));

export function identityOf(brokerName, overrides = {}) {
  const brokerAddr = `127.0.0.1:${20_000 + brokerName.charCodeAt(0)}`;
  return { clusterName: "main", brokerName, brokerAddr, brokerId: 0, ...overrides };
}

/** A name server on a simulated clock, with ways to look at it and to play brokers. */
export async function nameServer(options = {}) {
  const clock = new SimulatedClock();
  const server = closedAfterTest(await startNameServer({ port: 0, clock, limits: { idleTimeoutMs: 1e9 }, ...options }));
  const observer = remotingClient();
  const call = (code, fields, body) => observer.call(server.address, { code, fields, body });

  async function route(topic) {
    const response = await observer.request(server.address, { code: 105, fields: { topic } });
    return response.code === 17 ? undefined : decodeBody(response);
  }

  /** One connection of a broker. Nothing dials the address that it registers. */
  function broker(brokerName, overrides, clientOptions) {
    const identity = identityOf(brokerName, overrides);
    const client = remotingClient(clientOptions);
    const send = (request) => client.call(server.address, request);
    return {
      identity,
      send,
      disconnect: () => client.close(),
      unregister: () => send({ code: RequestCode.UNREGISTER_BROKER, fields: identity }),
      /** As a Jettison broker does. */
      register(topics, { session = "s", sequence = 1, timeoutMs } = {}) {
        const table = { dataVersion: { counter: sequence, timestamp: 0 }, topics: configsOf(topics) };
        return send(registerBrokerRequest({ broker: identity, session, sequence, timeoutMs, ...table }));
      },
      registerAsJava(topics, { counter = 1, stateVersion = 0, fields } = {}) {
        const topicConfigTable = new Map(configsOf(topics).map((config) => [config.topicName, config]));
        const dataVersion = { counter, stateVersion, timestamp: counter };
        const body = encodeBody({ topicConfigSerializeWrapper: { dataVersion, topicConfigTable } });
        return send({ code: RequestCode.REGISTER_BROKER, fields: { ...identity, ...fields }, body });
      },
    };
  }

  return {
    ...server,
    clock,
    call,
    route,
    broker,
    /** The extra turn is the one in which a scan at the very end has its removals applied. */
    advance: (ms) => clock.advance(ms).then(() => clock.nextTurn()),
    ask: async (code, fields) => decodeBody(await call(code, fields)),
    holders: async (topic) => (await route(topic))?.queueDatas.map(({ brokerName }) => brokerName) ?? [],
    perms: async (topic) => (await route(topic)).queueDatas.map(({ perm }) => perm),
  };
}
