import { resolve } from "node:path";
import type { DirectoryEntry, Disk, FileStatus, OpenFile } from "../os/index.js";
import { Directory, type DirectoryTree, type TreeNode } from "./directory-tree.js";
import { BLOCK_BYTES, FileContent } from "./file-content.js";
import { Inode, type Volume } from "./inode.js";
import { type DiskCall, type Operations, systemError } from "./operations.js";
import { SimulatedFile } from "./simulated-file.js";

interface Place {
  path: string;
  /** Undefined if the parent is missing too. */
  directory: Directory | undefined;
  name: string;
  node: TreeNode | undefined;
}

export interface FileSystemState {
  operations: Operations;
  volume: Volume;
  tree: DirectoryTree;
  punchHoles: boolean;
}

/** The calls of `Disk`, on files in memory. `SimulatedDisk` adds the ways to break them. */
export class FileSystem implements Disk {
  syncFileSystem?: (path: string) => Promise<void>;

  constructor(
    protected readonly state: FileSystemState,
    canSyncFileSystem: boolean,
  ) {
    if (canSyncFileSystem) this.syncFileSystem = (path) => this.#syncEverything(absolute(path));
  }

  list(directory: string): DirectoryEntry[] | undefined {
    const { node } = this.#begin("list", directory);
    if (!node?.isDirectory) return undefined;
    const entries = [...node.entries].map(([name, { isDirectory }]) => ({ name, isDirectory }));
    // A real directory lists its names in no useful order.
    return this.state.operations.random.chance(0.5) ? entries.reverse() : entries;
  }

  stat(path: string): FileStatus | undefined {
    const { node } = this.#begin("stat", path);
    if (!node?.isDirectory) return node?.status();
    return { isDirectory: true, sizeBytes: BLOCK_BYTES, allocatedBytes: BLOCK_BYTES, modifiedMs: 0, links: 2 };
  }

  readFile(file: string): Buffer | undefined {
    const { path, node } = this.#begin("readFile", file);
    if (node === undefined) return undefined;
    if (node.isDirectory) throw systemError("EISDIR", "readFile", path);
    const bytes = Buffer.allocUnsafe(node.content.sizeBytes);
    node.read(bytes, 0);
    return bytes;
  }

  makeDirectory(wanted: string): void {
    const { tree, volume } = this.state;
    const { path } = this.#begin("makeDirectory", wanted);
    let directory = tree.root;
    for (const name of namesIn(path)) {
      let node = directory.entries.get(name);
      if (node === undefined) {
        if (volume.usedBytes + BLOCK_BYTES > volume.capacityBytes) throw systemError("ENOSPC", "makeDirectory", path);
        volume.usedBytes += BLOCK_BYTES;
        node = new Directory();
        tree.edit({ directory, name, node });
      }
      if (!node.isDirectory) throw systemError("EEXIST", "makeDirectory", path);
      directory = node;
    }
  }

  open(file: string, mode: "read" | "write" | "create"): OpenFile {
    const { operations, tree, volume, punchHoles } = this.state;
    const { path, directory, name, node: existing } = this.#begin("open", file);
    if (directory === undefined || (!existing && mode !== "create")) throw systemError("ENOENT", "open", path);
    const node = existing ?? new Inode(volume, new FileContent(), volume.clock.nowMs());
    if (node.isDirectory) throw systemError("EISDIR", "open", path);
    if (existing === undefined) tree.edit({ directory, name, node });
    return new SimulatedFile(operations, node, path, { write: mode !== "read", punchHoles });
  }

  rename(from: string, to: string): void {
    [from, to] = [absolute(from), absolute(to)];
    const [source, target] = [this.#begin("rename", from), this.#find(to)];
    if (!source.directory || !source.node || !target.directory) throw systemError("ENOENT", "rename", from);
    if (source.node === target.node) return;
    if (to.startsWith(`${from}/`)) throw systemError("EINVAL", "rename", from);
    if (target.node !== undefined) {
      if (target.node.isDirectory !== source.node.isDirectory) {
        throw systemError(target.node.isDirectory ? "EISDIR" : "ENOTDIR", "rename", from);
      }
      this.#release("rename", to, target.node);
    }
    this.state.tree.edit(
      { directory: source.directory, name: source.name, node: undefined },
      { directory: target.directory, name: target.name, node: source.node },
    );
  }

  unlink(path: string): Promise<void> {
    return this.#remove(absolute(path), false);
  }

  async removeTree(path: string): Promise<void> {
    path = absolute(path);
    const { node } = this.#find(path);
    if (node?.isDirectory) for (const name of [...node.entries.keys()]) await this.removeTree(`${path}/${name}`);
    await this.#remove(path, true);
  }

  syncDirectory(path: string): Promise<void> {
    const { operations, tree } = this.state;
    path = absolute(path);
    return operations.run("syncDirectory", path, () => {
      const { stamp } = tree;
      // The real call opens the directory on another thread, so the name must still be there some time later.
      return (fails) => {
        const { node } = this.#find(path);
        if (!node?.isDirectory) throw systemError(node ? "ENOTDIR" : "ENOENT", "syncDirectory", path);
        if (!fails) tree.finishSync(node, stamp);
      };
    });
  }

  space(path: string): { freeBytes: number; totalBytes: number } {
    this.#begin("space", path);
    const { capacityBytes, usedBytes } = this.state.volume;
    return { freeBytes: Math.max(0, capacityBytes - usedBytes), totalBytes: capacityBytes };
  }

  #syncEverything(path: string): Promise<void> {
    const { operations, tree } = this.state;
    return operations.run("syncFileSystem", path, () => {
      const files = tree.nodes().filter((node) => !node.isDirectory);
      for (const file of files) file.noticeMappedWrites(0, Infinity);
      const fileStamps = files.map((file) => file.content.stamp);
      const { stamp } = tree;
      return (fails) => {
        files.forEach((file, at) => file.content.finishSync(0, Infinity, fileStamps[at]!, fails));
        if (!fails) tree.finishSync(undefined, stamp);
      };
    });
  }

  #remove(path: string, mayBeDirectory: boolean): Promise<void> {
    return this.state.operations.run("unlink", path, () => (fails) => {
      const { directory, name, node } = this.#find(path);
      if (fails || directory === undefined || node === undefined) return;
      if (node.isDirectory && !mayBeDirectory) throw systemError("EISDIR", "unlink", path);
      this.#release("unlink", path, node);
      this.state.tree.edit({ directory, name, node: undefined });
    });
  }

  /** The node is about to lose its name. */
  #release(call: string, path: string, node: TreeNode): void {
    if (node.isDirectory) {
      if (node.entries.size > 0) throw systemError("ENOTEMPTY", call, path);
      this.state.volume.usedBytes -= BLOCK_BYTES;
    } else {
      node.linked = false;
      node.freeIfUnused();
    }
  }

  #begin(call: DiskCall, path: string): Place {
    this.state.operations.begin(call, absolute(path));
    return this.#find(absolute(path));
  }

  #find(path: string): Place {
    const place: Place = { path, directory: undefined, name: "", node: this.state.tree.root };
    for (const name of namesIn(path)) {
      place.directory = place.node?.isDirectory ? place.node : undefined;
      place.name = name;
      place.node = place.directory?.entries.get(name);
    }
    return place;
  }
}

const NEEDS_RESOLVING = /^[^/]|\/\.|\/\/|\/$|^$/;

function absolute(path: string): string {
  return NEEDS_RESOLVING.test(path) ? resolve(path) : path;
}

function namesIn(absolutePath: string): string[] {
  return absolutePath === "/" ? [] : absolutePath.slice(1).split("/");
}
