// Every administrative call starts by asking each broker something, and changes nothing until all have answered.
import { JettisonError, quote } from "../../api/index.js";
import { expectSuccess, extensionRequest, MASTER_ID, ResponseCode } from "../../remoting/index.js";
import { type Attempt, attemptEach, succeeded } from "../attempts.js";
import type { Context } from "../context.js";
import { type Broker, isNetworkError } from "../name-servers.js";
import { describeError, describeServer, outcome } from "../outcomes.js";
import type { ListOptions, ServerOutcome } from "../types.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { JavaAdmin } from "./java-admin.js";
import { JettisonAdmin } from "./jettison-admin.js";

export interface Answer<Value> {
  admin: BrokerAdmin;
  value: Value;
}
export type Question<Value> = (admin: BrokerAdmin) => Promise<Value>;

/** Asked each time, since an address may be a Java broker's today and a Jettison broker's tomorrow. */
export async function adminOf(context: Context, broker: Broker): Promise<BrokerAdmin> {
  const response = await context.remoting.request(broker.address, extensionRequest("ABOUT", {}));
  if (response.code === ResponseCode.REQUEST_CODE_NOT_SUPPORTED) return new JavaAdmin(context, broker);
  expectSuccess(response, broker.address);
  return new JettisonAdmin(context.remoting, broker);
}

/** For a listing: the masters' answers. A broker that fails ends it, unless the caller wants to be told instead. */
export async function list<Value>(
  context: Context,
  options: ListOptions | undefined,
  question: Question<Value>,
): Promise<Answer<Value>[]> {
  const attempts = await ask(context, "masters", question);
  for (const { subject, ok, error } of attempts) {
    if (ok) continue;
    const { role, address, brokerName } = subject;
    if (options?.onFailure) options.onFailure({ role, address, brokerName, error: describeError(error) });
    else if (!isNetworkError(error)) throw error;
    else {
      const { message, code } = error as JettisonError;
      throw new JettisonError(code, `The ${describeServer(subject)} does not answer. ${message}`, { cause: error });
    }
  }
  return succeeded(attempts).map(({ value }) => value);
}

/** Before a change: a broker's refusal stops it, and a broker that does not answer is left out and reported. */
export async function prepareChange<Value>(
  context: Context,
  who: "masters" | "all",
  question: Question<Value>,
): Promise<{ answers: Answer<Value>[]; failures: ServerOutcome[] }> {
  const attempts = await ask(context, who, question);
  const failed = attempts.filter(({ ok }) => !ok);
  const refusal = failed.find(({ error }) => !isNetworkError(error));
  if (refusal) throw refusal.error;
  return {
    answers: succeeded(attempts).map(({ value }) => value),
    failures: failed.map(({ subject, error }) => outcome(subject, "failed", error)),
  };
}

/** Makes a change on each broker, whichever of them fail. */
export async function change<Value>(
  admins: readonly BrokerAdmin[],
  action: Question<Value>,
  statusOf: (value: Value) => ServerOutcome["status"] = () => "done",
): Promise<{ answers: Answer<Value>[]; outcomes: ServerOutcome[] }> {
  const attempts = await attemptEach(admins, action);
  const done = succeeded(attempts);
  // If no broker made the change and each said why, the reason is more use than a report.
  if (done.length === 0 && attempts.length > 0 && !attempts.some(({ error }) => isNetworkError(error))) {
    throw attempts[0]!.error;
  }
  return {
    answers: done.map(({ subject, value }) => ({ admin: subject, value })),
    outcomes: attempts.map((attempt) => {
      return outcome(attempt.subject.broker, attempt.ok ? statusOf(attempt.value) : "failed", attempt.error);
    }),
  };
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
