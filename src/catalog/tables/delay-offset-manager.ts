import { asOffsets, type Fields, stringifyFastjson } from "../../format/index.js";
import { ConfigManager } from "./config-manager.js";

/** `delayOffset.json`: for each delay level, the next offset to deliver. */
export class DelayOffsetManager extends ConfigManager {
  protected readonly fileName = "delayOffset.json";
  private byLevel = new Map<number, number>();

  get offsets(): ReadonlyMap<number, number> {
    return this.byLevel;
  }

  set(level: number, offset: number): void {
    if (this.byLevel.get(level) === offset) return;
    this.byLevel.set(level, offset);
    this.markChanged();
  }

  protected decode(fields: Fields): void {
    this.byLevel = asOffsets(fields.offsetTable, "offsetTable");
  }

  encode(): Buffer {
    const fields = { dataVersion: this.dataVersion.fields, offsetTable: this.byLevel };
    return Buffer.from(stringifyFastjson(fields, { pretty: true }));
  }
}
