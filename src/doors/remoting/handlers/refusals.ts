// Requests whose refusal can say more than that their code is unknown.
import { JettisonError } from "../../../api/index.js";
import { RequestCode } from "../../../remoting/index.js";
import type { RequestTable } from "../context.js";

const REFUSALS: [reason: string, codes: number[]][] = [
  ["Jettison has no transactional messages. Send ordinary ones.", [RequestCode.END_TRANSACTION]],
  ["Jettison has no timer messages, and so none to recall.", [RequestCode.RECALL_MESSAGE]],
  [
    "Jettison has no pop consumption or broker-side assignment. Use a pull-based consumer with clientRebalance on.",
    [
      RequestCode.QUERY_ASSIGNMENT,
      RequestCode.SET_MESSAGE_REQUEST_MODE,
      RequestCode.POP_MESSAGE,
      RequestCode.ACK_MESSAGE,
      RequestCode.BATCH_ACK_MESSAGE,
      RequestCode.PEEK_MESSAGE,
      RequestCode.CHANGE_MESSAGE_INVISIBLETIME,
    ],
  ],
  [
    "Jettison's settings do not change while it runs. Restart it with the new ones.",
    [RequestCode.UPDATE_BROKER_CONFIG],
  ],
  ["Jettison has no replication. Do not give it a slave.", [RequestCode.GET_ALL_DELAY_OFFSET]],
];

export const REFUSED_REQUESTS: RequestTable = {
  open: Object.fromEntries(
    REFUSALS.flatMap(([reason, codes]) => {
      const refuse = (): never => {
        throw new JettisonError("UNSUPPORTED", reason);
      };
      return codes.map((code) => [code, refuse]);
    }),
  ),
};
