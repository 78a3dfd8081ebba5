// The physical limits: the system calls that each job needs, on one thread, with no store around them.
import fs from "node:fs";
import { join } from "node:path";
import koffi from "koffi";
import { newBody, queueAddresses, slotsOf, Tally, topicNames } from "./batch.js";
import { serve, timed } from "./serve.js";

const QUEUE_FILE_BYTES = 6_000_000;
const QUEUE_ENTRY_BYTES = 20;
/** About what one topic takes in topics.json. */
const TOPIC_CONFIG_BYTES = 250;
const CHUNK_BYTES = 1024 * 1024;
const [PROT_READ_WRITE, MAP_SHARED, MADV_RANDOM] = [3, 1, 1];

const libc = koffi.load(null);
const mmap = libc.func(
  "intptr_t mmap(void *address, size_t length, int protection, int flags, int fd, int64_t offset)",
);
const munmap = libc.func("int munmap(uintptr_t address, size_t length)");
const madvise = libc.func("int madvise(uintptr_t address, size_t length, int advice)");
const memset = libc.func("void *memset(uintptr_t address, int byte, size_t length)");

let options, log, file;
let topicCount = 0;
let logBytes = 0;
/** By batch name: where its latest messages are in the log, and its mapped queue files. */
const stored = new Map();

function withFile(path, flags, work) {
  const fd = fs.openSync(path, flags);
  const result = work(fd);
  fs.closeSync(fd);
  return result;
}

function mapAndDirty(path, sizeBytes, dirtyBytes) {
  const address = withFile(path, "w+", (fd) => {
    fs.ftruncateSync(fd, sizeBytes);
    return mmap(null, sizeBytes, PROT_READ_WRITE, MAP_SHARED, fd, 0);
  });
  if (address === -1) throw new Error(`Cannot map ${path}: errno ${koffi.errno()}.`);
  if (dirtyBytes < sizeBytes) madvise(address, sizeBytes, MADV_RANDOM);
  memset(address, 1, dirtyBytes);
  return { address, sizeBytes, path };
}

function mapQueueFiles(batch) {
  return queueAddresses(batch).map(({ topic, queueId }) => {
    const directory = join(options.dir, "consumequeue", topic, String(queueId));
    fs.mkdirSync(directory, { recursive: true });
    return { ...mapAndDirty(join(directory, "0"), QUEUE_FILE_BYTES, QUEUE_ENTRY_BYTES), directory };
  });
}

function writeDurably(name, flags, bytes) {
  withFile(join(options.dir, name), flags, (fd) => {
    fs.writeFileSync(fd, bytes);
    fs.fdatasyncSync(fd);
  });
}

function replaceTopicTable() {
  writeDurably("topics.tmp", "w", Buffer.alloc(topicCount * TOPIC_CONFIG_BYTES, " "));
  fs.renameSync(join(options.dir, "topics.tmp"), join(options.dir, "topics"));
  withFile(options.dir, "r", fs.fsyncSync);
}

/** Calls `work(chunk, index)` for each run of at most `perChunk` bodies. */
function forEachChunk(batch, perChunk, work) {
  const chunk = Buffer.alloc(perChunk * batch.bodyBytes, newBody(batch));
  for (let index = 0; index < batch.count; index += perChunk) {
    work(chunk.subarray(0, (batch.count - index) * batch.bodyBytes), index);
  }
}

const bodiesPerChunk = (batch) => Math.ceil(CHUNK_BYTES / batch.bodyBytes);

await serve({
  /** From the page cache to a new file, durably. */
  async copyFile({ sizeBytes }) {
    const [from, to] = ["original", "copy"].map((name) => join(options.dir, name));
    writeDurably("original", "w", Buffer.alloc(sizeBytes, 1));
    const ms = await timed(() => {
      fs.copyFileSync(from, to);
      withFile(to, "r+", fs.fdatasyncSync);
    });
    fs.unlinkSync(to);
    return { ms };
  },

  open(request) {
    options = request;
    fs.mkdirSync(options.dir, { recursive: true });
    log = fs.openSync(join(options.dir, "log"), "w+");
  },

  flush: () => fs.fdatasyncSync(log),
  createTopics: (batch) => void (topicCount += batch.topics),

  /** Bodies alone: a write of a mebibyte at a time, or with sync flush, a write and a sync for each set of writers. */
  async append(batch) {
    const isSync = options.flush === "sync";
    const position = logBytes;
    logBytes += batch.count * batch.bodyBytes;
    // A sync is cheapest where the blocks are already written.
    if (isSync) fs.writeSync(log, Buffer.alloc(logBytes - position), 0, logBytes - position, position);
    if (isSync) fs.fdatasyncSync(log);
    const write = (chunk, index) => {
      for (let at = 0, number = batch.first + index; at < chunk.length; at += batch.bodyBytes) {
        chunk.writeInt32BE(number++, at);
      }
      fs.writeSync(log, chunk, 0, chunk.length, position + index * batch.bodyBytes);
      if (isSync) fs.fdatasyncSync(log);
    };
    const ms = await timed(() => forEachChunk(batch, isSync ? batch.writers : bodiesPerChunk(batch), write));
    const files = stored.get(batch.name)?.files ?? (options.manyNewQueues ? mapQueueFiles(batch) : []);
    for (const { address } of files) memset(address, 1, QUEUE_ENTRY_BYTES);
    stored.set(batch.name, { position, files });
    return { ms };
  },

  async read(batch) {
    const { position } = stored.get(batch.name);
    const [tally, slots] = [new Tally(batch), slotsOf(batch)];
    const read = (chunk, index) => {
      fs.readSync(log, chunk, 0, chunk.length, position + index * batch.bodyBytes);
      for (let at = 0, number = batch.first + index; at < chunk.length; at += batch.bodyBytes) {
        tally.add(chunk.subarray(at, at + batch.bodyBytes), number++ % slots);
      }
    };
    return { ms: await timed(() => forEachChunk(batch, bodiesPerChunk(batch), read)), ...tally };
  },

  async deleteTopics({ erase, ...batch }) {
    const { position, files } = stored.get(batch.name);
    stored.delete(batch.name);
    topicCount -= batch.topics;
    const commit = await timed(() => {
      fs.fdatasyncSync(log);
      writeDurably("journal", "a", topicNames(batch).join("\n"));
    });
    const persist = await timed(replaceTopicTable);
    const unmap = await timed(() => files.forEach(({ address, sizeBytes }) => munmap(address, sizeBytes)));
    const unlink = await timed(() => {
      for (const { path, directory } of files) {
        fs.unlinkSync(path);
        fs.rmdirSync(directory);
      }
      for (const topic of topicNames(batch)) fs.rmdirSync(join(options.dir, "consumequeue", topic));
    });
    const reply = commit + persist;
    const reclaimed = reply + unmap + unlink;
    const overwrite = () => {
      const zeros = Buffer.alloc(batch.count * batch.bodyBytes);
      fs.writeSync(log, zeros, 0, zeros.length, position);
      fs.fdatasyncSync(log);
    };
    const erased = erase ? reply + (await timed(overwrite)) : undefined;
    return { commit, persist, reply, unmap, unlink, reclaimed, erased };
  },

  fillFile: ({ path, sizeBytes }) => void (file = mapAndDirty(path, sizeBytes, sizeBytes)),

  async destroyFile() {
    const unmap = await timed(() => munmap(file.address, file.sizeBytes));
    const unlink = await timed(() => fs.unlinkSync(file.path));
    return { unmap, unlink, reclaimed: unmap + unlink };
  },
});
