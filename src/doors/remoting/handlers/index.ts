// Every table of handlers. The dispatcher serves all that is exported here.
export { CLIENT_REQUESTS } from "./clients.js";
export { CONNECTION_REQUESTS } from "./connections.js";
export { EXTENSION_REQUESTS } from "./extensions.js";
export { GROUP_REQUESTS } from "./groups.js";
export { LOOKUP_REQUESTS } from "./lookups.js";
export { OFFSET_REQUESTS } from "./offsets.js";
export { PULL_REQUESTS } from "./pull.js";
export { REFUSED_REQUESTS } from "./refusals.js";
export { REPLY_REQUESTS } from "./replies.js";
export { SEND_REQUESTS } from "./send.js";
export { STATUS_REQUESTS } from "./status.js";
export { TOPIC_REQUESTS } from "./topics.js";
