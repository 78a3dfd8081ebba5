import { isOursToIndex } from "../catalog/index.js";
import type { Disk } from "../os/index.js";
import type { Parts } from "./context.js";

export function listDirectories(disk: Disk, parent: string): string[] {
  return (disk.list(parent) ?? []).filter(({ isDirectory }) => isDirectory).map(({ name }) => name);
}

export function listTopicDirectories({ disk, catalog }: Parts<"disk" | "catalog">, parent: string): string[] {
  return listDirectories(disk, parent).filter((name) => isOursToIndex(catalog, name));
}

export function listQueueIds(disk: Disk, topicDirectory: string): number[] {
  return listDirectories(disk, topicDirectory).flatMap((name) => (/^(0|[1-9]\d{0,8})$/.test(name) ? Number(name) : []));
}
