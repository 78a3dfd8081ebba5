import type { Inode } from "./inode.js";

export type TreeNode = Directory | Inode;

export interface NameChange {
  directory: Directory;
  name: string;
  /** Undefined removes the name. */
  node: TreeNode | undefined;
}

/** A create, unlink or rename. It reaches the disk whole or not at all, and never before an earlier use of its names. */
interface Edit {
  stamp: number;
  changes: readonly NameChange[];
  follows: Edit[];
}

export class Directory {
  readonly isDirectory = true;
  readonly entries = new Map<string, TreeNode>();
  readonly durableEntries = new Map<string, TreeNode>();
  /** The last unsynced edit of each name. */
  readonly unsynced = new Map<string, Edit>();
}

/** The names on a disk: as a process sees them, as the disk is sure to have them, and the edits in between. */
export class DirectoryTree {
  /** Rises with each edit. A sync covers the edits up to the stamp at which it was called. */
  stamp = 0;
  /** Oldest first. */
  readonly #unsynced = new Set<Edit>();

  constructor(readonly root = new Directory()) {}

  edit(...changes: NameChange[]): void {
    const edit: Edit = { stamp: ++this.stamp, changes, follows: [] };
    for (const { directory, name, node } of changes) {
      const earlier = directory.unsynced.get(name);
      if (earlier !== undefined) edit.follows.push(earlier);
      directory.unsynced.set(name, edit);
      setEntry(directory.entries, name, node);
    }
    this.#unsynced.add(edit);
  }

  /** Without a directory, syncs them all. */
  finishSync(directory: Directory | undefined, stamp: number): void {
    const visit = (edit: Edit): void => {
      const touches = directory === undefined || edit.changes.some((change) => change.directory === directory);
      if (edit.stamp <= stamp && touches) this.#makeDurable(edit);
      else edit.follows.forEach(visit);
    };
    for (const edit of directory === undefined ? this.#unsynced : directory.unsynced.values()) visit(edit);
  }

  /** The durable names, and the unsynced edits that `survives` picks. In the copy, those are still unsynced. */
  copy(copyFile: (file: Inode) => Inode, survives: () => boolean): DirectoryTree {
    const copies = new Map<TreeNode, TreeNode>();
    const copyOf = <T extends TreeNode>(node: T): T => {
      let copy = copies.get(node);
      if (copy !== undefined) return copy as T;
      copy = node.isDirectory ? new Directory() : copyFile(node);
      copies.set(node, copy);
      if (node.isDirectory && copy.isDirectory) {
        for (const [name, child] of node.durableEntries) {
          copy.entries.set(name, copyOf(child));
          copy.durableEntries.set(name, copyOf(child));
        }
      }
      return copy as T;
    };
    const copyChange = ({ directory, name, node }: NameChange) => ({
      directory: copyOf(directory),
      name,
      node: node && copyOf(node),
    });

    const tree = new DirectoryTree(copyOf(this.root));
    const lost = new Set<Edit>();
    for (const edit of this.#unsynced) {
      if (edit.follows.some((earlier) => lost.has(earlier)) || !survives()) lost.add(edit);
      else tree.edit(...edit.changes.map(copyChange));
    }
    return tree;
  }

  /** Everything that has a name, but for the root. */
  nodes(directory = this.root, found: TreeNode[] = []): TreeNode[] {
    for (const node of directory.entries.values()) {
      found.push(node);
      if (node.isDirectory) this.nodes(node, found);
    }
    return found;
  }

  #makeDurable(last: Edit): void {
    const edits = new Set([last]);
    for (const edit of edits) for (const earlier of edit.follows) edits.add(earlier);
    for (const edit of [...edits].sort((a, b) => a.stamp - b.stamp)) {
      if (!this.#unsynced.delete(edit)) continue;
      edit.follows = [];
      for (const { directory, name, node } of edit.changes) {
        setEntry(directory.durableEntries, name, node);
        if (directory.unsynced.get(name) === edit) directory.unsynced.delete(name);
      }
    }
  }
}

function setEntry(entries: Map<string, TreeNode>, name: string, node: TreeNode | undefined): void {
  if (node === undefined) entries.delete(name);
  else entries.set(name, node);
}
