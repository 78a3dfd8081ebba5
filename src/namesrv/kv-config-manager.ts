import { JettisonError } from "../api/index.js";
import { encodeBody, type Handlers, RequestCode, ResponseCode, textField } from "../remoting/index.js";
import { asName } from "./registration-body.js";

/** Where `mqadmin updateTopic -o true` notes an ordered topic. */
export const ORDER_TOPIC_NAMESPACE = "ORDER_TOPIC_CONFIG";

const MAX_ENTRIES = 10_000;
const MAX_VALUE_CHARACTERS = 8192;
const NOT_FOUND = { code: ResponseCode.QUERY_NOT_FOUND, remark: "The name server has no such setting." };

/** The name server's small table of settings. Like the routes, it is kept in memory only. */
export class KvConfigManager {
  private readonly namespaces = new Map<string, Map<string, string>>();
  private entries = 0;

  readonly handlers: Handlers = {
    [RequestCode.GET_KV_CONFIG]: (request) => {
      const value = this.namespace(textField(request, "namespace"))?.get(textField(request, "key"));
      return value === undefined ? NOT_FOUND : { fields: { value } };
    },
    [RequestCode.GET_KVLIST_BY_NAMESPACE]: (request) => {
      const table = this.namespace(textField(request, "namespace"));
      return table ? { body: encodeBody({ table }) } : NOT_FOUND;
    },
  };

  readonly adminHandlers: Handlers = {
    [RequestCode.PUT_KV_CONFIG]: (request) => {
      this.put(asName(textField(request, "namespace")), asName(textField(request, "key")), textField(request, "value"));
      return {};
    },
    [RequestCode.DELETE_KV_CONFIG]: (request) => {
      this.delete(textField(request, "namespace"), textField(request, "key"));
      return {};
    },
  };

  namespace(name: string): ReadonlyMap<string, string> | undefined {
    return this.namespaces.get(name);
  }

  delete(namespace: string, key: string): void {
    const table = this.namespaces.get(namespace);
    if (!table?.delete(key)) return;
    this.entries--;
    if (table.size === 0) this.namespaces.delete(namespace);
  }

  private put(namespace: string, key: string, value: string): void {
    const table = this.namespaces.get(namespace) ?? new Map<string, string>();
    const entries = this.entries + (table.has(key) ? 0 : 1);
    if (entries > MAX_ENTRIES || value.length > MAX_VALUE_CHARACTERS) {
      throw new JettisonError(
        "INVALID_ARGUMENT",
        `A name server keeps at most ${MAX_ENTRIES} settings, of up to ${MAX_VALUE_CHARACTERS} characters each.`,
      );
    }
    this.entries = entries;
    this.namespaces.set(namespace, table.set(key, value));
  }
}
