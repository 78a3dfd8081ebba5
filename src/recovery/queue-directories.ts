import { isOursToIndex } from "../catalog/index.js";
import type { Disk } from "../os/index.js";
import type { Parts } from "./context.js";

export function listTopicDirectories({ disk, catalog }: Parts<"disk" | "catalog">, parent: string): string[] {
  const entries = disk.list(parent) ?? [];
  return entries.flatMap(({ name, isDirectory }) => (isDirectory && isOursToIndex(catalog, name) ? [name] : []));
}

export function listQueueIds(disk: Disk, topicDirectory: string): number[] {
  const entries = disk.list(topicDirectory) ?? [];
  return entries.flatMap(({ name, isDirectory }) =>
    isDirectory && /^(0|[1-9]\d{0,8})$/.test(name) ? [Number(name)] : [],
  );
}
