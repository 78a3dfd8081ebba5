// RocketMQ writes its tables and request bodies with fastjson, whose output is JSON with three additions:
// integer keys without quotes, objects as keys, and {"$ref": path} in place of a repeated object.
export { parseFastjson } from "./fastjson/parser.js";
export { stringifyFastjson } from "./fastjson/writer.js";
