import { SimulatedDisk } from "../../src/entries/testing.js";

export function write(disk: SimulatedDisk, path: string, content: string | Buffer, position = 0) {
  const file = disk.open(path, "create");
  try {
    file.write(Buffer.from(content), position);
  } finally {
    file.close();
  }
}

/** A disk on which these files are durable. */
export async function diskWith(files: Record<string, string | Buffer>, options = {}) {
  const disk = new SimulatedDisk(options);
  for (const [path, content] of Object.entries(files)) {
    disk.makeDirectory(path.slice(0, path.lastIndexOf("/") + 1));
    write(disk, path, content);
  }
  await disk.syncFileSystem!("/");
  return disk;
}

export function map(disk: SimulatedDisk, path: string, sizeBytes: number, writable = true) {
  const file = disk.open(path, "write");
  const mapping = file.map(sizeBytes, { writable, access: "random" });
  file.close();
  return mapping;
}

export const text = (disk: SimulatedDisk, path: string) => disk.readFile(path)?.toString() ?? "none";

/** Everything that `describe` makes of the disk in 300 power cuts, sorted. */
export function outcomes(disk: SimulatedDisk, describe: (image: SimulatedDisk) => string) {
  return [...new Set(Array.from({ length: 300 }, () => describe(disk.afterPowerLoss())))].sort();
}
