// Every administrative call starts by asking each broker something, and changes nothing until all have answered.
import { JettisonError, quote } from "../../api/index.js";
import { expectSuccess, extensionRequest, MASTER_ID, ResponseCode } from "../../remoting/index.js";
import { type Attempt, attemptEach, succeeded } from "../attempts.js";
import type { Context } from "../context.js";
import { type Broker, isNetworkError } from "../name-servers.js";
import { checkRemoteOptions, type ListOptions } from "../options.js";
import { describeError, describeServer, outcome, summarize } from "../outcomes.js";
import { topicNotFound } from "../routes.js";
import type { FromBroker, Outcomes, ServerOutcome } from "../types.js";
import { type BrokerAdmin, type BrokerTopicInfo, jettisonAdmin } from "./broker-admin.js";
import { JavaAdmin } from "./java-admin.js";

export interface Answer<Value> {
  admin: BrokerAdmin;
  value: Value;
}

/** What the brokers said before a change, and the outcomes of those that did not answer. */
export interface Survey<Value> {
  answers: Answer<Value>[];
  failures: ServerOutcome[];
}

type Question<Value> = (admin: BrokerAdmin) => Promise<Value>;

/** Asked each time, since an address may be a Java broker's today and a Jettison broker's tomorrow. */
export async function adminOf(context: Context, broker: Broker): Promise<BrokerAdmin> {
  const response = await context.remoting.request(broker.address, extensionRequest("ABOUT", {}));
  if (response.code === ResponseCode.REQUEST_CODE_NOT_SUPPORTED) return new JavaAdmin(context, broker);
  expectSuccess(response, broker.address);
  return jettisonAdmin(context, broker);
}

/** For a listing: the masters' rows. A broker that fails ends it, unless the caller wants to be told instead. */
export async function list<Row>(
  context: Context,
  options: ListOptions = {},
  question: Question<Row[]>,
): Promise<FromBroker<Row>[]> {
  const { onFailure } = checkRemoteOptions("list", options);
  const attempts = await ask(context, "masters", question);
  for (const { subject, ok, error } of attempts) {
    if (ok) continue;
    const { role, address, brokerName } = subject;
    if (onFailure) onFailure({ role, address, brokerName, error: describeError(error) });
    else if (!isNetworkError(error)) throw error;
    else {
      const { message, code } = error as JettisonError;
      throw new JettisonError(code, `The ${describeServer(subject)} does not answer. ${message}`, { cause: error });
    }
  }
  return succeeded(attempts).flatMap(({ subject: { brokerName }, value: answer }) =>
    answer.value.map((row) => ({ ...row, brokerName })),
  );
}

/** Before a change: a broker's refusal stops it, and a broker that does not answer is left out and reported. */
export async function prepareChange<Value>(
  context: Context,
  who: "masters" | "all",
  question: Question<Value>,
): Promise<Survey<Value>> {
  const attempts = await ask(context, who, question);
  const failed = attempts.filter(({ ok }) => !ok);
  const refusal = failed.find(({ error }) => !isNetworkError(error));
  if (refusal) throw refusal.error;
  return {
    answers: succeeded(attempts).map(({ value }) => value),
    failures: failed.map(({ subject, error }) => outcome(subject, "failed", error)),
  };
}

/** The same for the masters that have the topic. Each is handed to `check`, which may refuse the change. */
export async function prepareTopicChange(
  context: Context,
  topic: string,
  check: (admin: BrokerAdmin, info: BrokerTopicInfo) => unknown,
): Promise<Survey<unknown>> {
  const { answers, failures } = await prepareChange(context, "masters", async (admin) => {
    const info = await admin.topicInfo(topic);
    if (info) await check(admin, info);
    return info;
  });
  const holders = answers.filter(({ value }) => value);
  if (holders.length + failures.length === 0) throw topicNotFound(topic);
  return { answers: holders, failures };
}

/** Makes a change on each broker that answered the survey, whichever of them fail. */
export async function change<Said, Value>(
  survey: Survey<Said>,
  action: (admin: BrokerAdmin, said: Said) => Promise<Value>,
  statusOf: (value: Value) => ServerOutcome["status"] = () => "done",
): Promise<Outcomes & { answers: Answer<Value>[] }> {
  const attempts = await attemptEach(survey.answers, ({ admin, value }) => action(admin, value));
  const done = succeeded(attempts);
  // If no broker made the change and each said why, the reason is more use than a report.
  if (done.length === 0 && attempts.length > 0 && !attempts.some(({ error }) => isNetworkError(error))) {
    throw attempts[0]!.error;
  }
  const outcomes = attempts.map((attempt) =>
    outcome(attempt.subject.admin.broker, attempt.ok ? statusOf(attempt.value) : "failed", attempt.error),
  );
  const answers = done.map(({ subject: { admin }, value }) => ({ admin, value }));
  return { answers, ...summarize([...outcomes, ...survey.failures]) };
}

async function ask<Value>(
  context: Context,
  who: "masters" | "all",
  question: Question<Value>,
): Promise<Attempt<Broker, Answer<Value>>[]> {
  const all = await context.nameServers.brokers();
  if (all.length === 0) {
    throw new JettisonError("CONNECTION_FAILED", "No broker is registered with the name servers. Start one first.");
  }
  const brokers = all.filter(({ brokerId, masterless }) => who === "all" || brokerId === MASTER_ID || masterless);
  return attemptEach(brokers, async (broker) => {
    if (broker.masterless) {
      throw new JettisonError("CONNECTION_FAILED", `${quote(broker.brokerName)} has only slaves. Start its master.`);
    }
    const admin = await adminOf(context, broker);
    return { admin, value: await question(admin) };
  });
}
