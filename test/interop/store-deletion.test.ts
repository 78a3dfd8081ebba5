import fs from "fs-extra";
import path from "node:path";
import { expect } from "vitest";
import { verifyStore } from "../../src/index.js";
import { FIRST_FILE, flipBit, forceJavaRebuild, javaEngine, jettison, removeDerivedFiles } from "./support/engines.js";
import { asStored, bodies, inTopic, parked, sampleMessages } from "./support/samples.js";
import { suiteForEachLine, test } from "./support/suite.js";

const KEPT = sampleMessages("kept", 40);
const OLD = sampleMessages("users", 40, { label: "secret" });
/** They go to one of the two queues, so nothing new shields the other from a replay of the old ones. */
const NEW = sampleMessages("users", 5, { label: "new", queues: 1 });
const ONE_LOG_FILE = { commitLogFileSize: 1024 * 1024 };

async function fill(store, old = OLD) {
  for (const topic of ["kept", "users"]) await store.createTopic(topic, { queues: 2 });
  await store.put(KEPT.flatMap((message, n) => [message, old[n]]));
  return store.readAll();
}

async function recreate(store, deleteOptions = {}, fresh = NEW) {
  await store.deleteTopic("users", deleteOptions);
  await store.createTopic("users", { queues: 2 });
  await store.put(fresh);
}

/** We find `live` and no deleted message by any path, now and after a rebuild. */
async function expectOnly(dir, live, deleted, options = {}) {
  for (const pass of ["as left", "rebuilt"]) {
    await jettison(dir, options, async (store) => {
      expect(await store.readAll(), pass).toMatchObject(live);
      const topics = (await store.listTopics()).map(({ name }) => name);
      for (const { msgId, topic, keys } of deleted) {
        expect(await store.queryById(msgId), pass).toBeUndefined();
        if (topics.includes(topic)) expect(await store.queryByKey(topic, keys[0]), pass).toEqual([]);
      }
    });
    expect((await verifyStore({ dir })).faults, pass).toEqual([]);
    removeDerivedFiles(dir);
  }
}

function filesWith(dir, text) {
  const files = fs.readdirSync(dir, { recursive: true }).filter((name) => fs.statSync(path.join(dir, name)).isFile());
  return files.filter((name) => !name.startsWith("index") && fs.readFileSync(path.join(dir, name)).includes(text));
}

suiteForEachLine("store", (line, sharedScope) => {
  const java = javaEngine(sharedScope, line);

  test("after delete, re-create and kill -9, Java serves the deleted messages and we do not", async ({ scope }) => {
    async function survivors(engine) {
      const dir = scope.tempDir();
      await engine(dir, { ...ONE_LOG_FILE, stop: "kill" }, async (store) => {
        await fill(store);
        await recreate(store);
        expect(bodies(inTopic(await store.readAll(), "users"))).toEqual(bodies(NEW));
      });
      return engine(dir, ONE_LOG_FILE, async (store) => bodies(inTopic(await store.readAll(), "users")));
    }
    expect(await survivors(java)).toEqual(bodies([...NEW, ...OLD.filter((message) => message.queueId === 1)]));
    expect(await survivors(jettison)).toEqual(bodies(NEW));
  });

  test("a topic that Java deleted and re-created has only its new messages for us", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await java(dir, {}, async (store) => {
      const before = await fill(store);
      await recreate(store);
      return before;
    });
    await expectOnly(dir, asStored([...KEPT, ...NEW]), inTopic(stored, "users"));
  });

  test("a topic that we wrote, Java deleted and we re-created has only its new messages", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await jettison(dir, {}, fill);
    await java(dir, {}, (store) => store.deleteTopic("users"));
    await jettison(dir, { stop: "kill" }, async (store) => {
      expect(await store.readAll()).toEqual(inTopic(stored, "kept"));
      await store.createTopic("users", { queues: 2 });
      await store.put(NEW);
    });
    await expectOnly(dir, asStored([...KEPT, ...NEW]), inTopic(stored, "users"));
  });

  test("a topic that we wrote and Java deleted and re-created has only its new messages", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await jettison(dir, {}, fill);
    await java(dir, {}, recreate);
    await expectOnly(dir, asStored([...KEPT, ...NEW]), inTopic(stored, "users"));
  });

  test("the queues that Java's recovery revives after our deletion are dead again for us", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await jettison(dir, {}, async (store) => {
      const before = await fill(store);
      await store.deleteTopic("users");
      return before;
    });
    forceJavaRebuild(dir);
    expect(await java(dir, {}, (store) => store.readAll())).toEqual(stored);
    await expectOnly(dir, asStored(KEPT), inTopic(stored, "users"));
    await jettison(dir, {}, recreate);
    await expectOnly(dir, asStored([...KEPT, ...NEW]), inTopic(stored, "users"));
  });

  test("what Java adds to a topic that we deleted survives, and what it revived does not", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await jettison(dir, { ...ONE_LOG_FILE, stop: "kill" }, async (store) => {
      const before = await fill(store);
      await store.deleteTopic("users");
      return before;
    });
    forceJavaRebuild(dir);
    const added = await java(dir, ONE_LOG_FILE, async (store) => {
      await store.createTopic("users", { queues: 2 });
      await store.put(NEW);
      return (await store.read("users", 0)).slice(-NEW.length);
    });
    expect(added[0].queueOffset).toBe(OLD.length / 2);
    await expectOnly(dir, [...asStored(KEPT), ...added], inTopic(stored, "users"), ONE_LOG_FILE);
  });

  for (const fresh of [NEW, NEW.slice(0, 1)])
    test(`what Java's recovery revives ahead of ${fresh.length} new messages is dead again for us`, async ({
      scope,
    }) => {
      const dir = scope.tempDir();
      const stored = await jettison(dir, { ...ONE_LOG_FILE, stop: "kill" }, async (store) => {
        const before = await fill(store);
        await recreate(store, {}, fresh);
        return before;
      });
      forceJavaRebuild(dir);
      // Java refills the queues with the old messages, and takes most of the new ones for repeats.
      expect(bodies(await java(dir, ONE_LOG_FILE, (store) => store.readAll()))).toContain(OLD[0].body);
      await expectOnly(dir, asStored([...KEPT, ...fresh]), inTopic(stored, "users"), ONE_LOG_FILE);
    });

  test("a topic's retention and protection do not pass to the namesake that Java creates", async ({ scope }) => {
    const dir = scope.tempDir();
    const settings = { protected: true, retentionMs: 3_600_000 };
    await jettison(dir, {}, async (store) => {
      await fill(store);
      for (const topic of ["kept", "users"]) await store.updateTopic(topic, settings);
    });
    await java(dir, {}, recreate);
    const [kept, users] = await jettison(dir, {}, (store) => store.listTopics());
    expect(kept).toMatchObject({ name: "kept", ...settings });
    expect([users.name, users.protected, users.retentionMs]).toEqual(["users", false, undefined]);
  });

  /** Our log, whose fences for "users" lie above the returned messages, with a flipped bit in one of those. */
  async function damagedBelowFence(dir, positionIn) {
    const stored = await jettison(dir, ONE_LOG_FILE, async (store) => {
      const before = await fill(store);
      await recreate(store);
      return before;
    });
    flipBit(dir, `commitlog/${FIRST_FILE}`, positionIn(inTopic(stored, "kept")));
    return stored;
  }

  // Java zeroes nothing, so after a short run our last record is still there, beyond Java's.
  for (const count of [3, 200]) {
    test(`the ${count} messages that Java writes after cutting our log are not under our fences`, async ({ scope }) => {
      const dir = scope.tempDir();
      const stored = await damagedBelowFence(dir, (kept) => kept[5].physicalOffset + 90);
      const cut = inTopic(stored, "kept")[5].physicalOffset;
      const added = sampleMessages("users", count, { label: "after-cut" });
      const forJava = await java(dir, ONE_LOG_FILE, async (store) => {
        await store.put(added);
        return store.readAll();
      });
      const live = forJava.filter(({ topic, physicalOffset }) => topic === "kept" || physicalOffset >= cut);
      expect(bodies(inTopic(live, "users")).sort()).toEqual(bodies(added).sort());
      for (const pass of ["as left", "rebuilt"]) {
        // Java leaves the entries of the messages that it cut in the queue files.
        const lost = stored.filter(({ physicalOffset }) => physicalOffset >= cut);
        expect(await jettison(dir, ONE_LOG_FILE, (store) => store.readAll({ lost })), pass).toEqual(live);
        removeDerivedFiles(dir);
      }
    });
  }

  test.for([
    ["between two records", ([first]) => first],
    // Java accepts that record, and goes on behind it.
    ["in a record's properties", ([, second]) => second - 12],
  ])(
    "what Java writes after a power cut ended the log below our deletion, %s, survives",
    async ([, cutOf], { scope }) => {
      const dir = scope.tempDir();
      const durable = await jettison(dir, ONE_LOG_FILE, fill);
      const lost = await jettison(dir, { ...ONE_LOG_FILE, stop: "kill" }, async (store) => {
        await store.put(sampleMessages("users", 40, { label: "unsynced" }));
        const all = await store.readAll();
        await store.deleteTopic("users");
        return all.filter(({ msgId }) => !durable.some((message) => message.msgId === msgId));
      });
      const starts = lost.map(({ physicalOffset }) => physicalOffset).sort((left, right) => left - right);
      const logPath = path.join(dir, "commitlog", FIRST_FILE);
      fs.writeFileSync(logPath, fs.readFileSync(logPath).fill(0, cutOf(starts)));
      fs.removeSync(path.join(dir, "jettison/synced"));

      const added = await java(dir, ONE_LOG_FILE, async (store) => {
        await store.createTopic("users", { queues: 2 });
        await store.put(NEW);
        return (await store.read("users", 0)).slice(-NEW.length);
      });
      await expectOnly(dir, [...asStored(KEPT), ...added], inTopic(durable, "users"), ONE_LOG_FILE);
    },
  );

  test("damage that Java does not notice lowers no fence", async ({ scope }) => {
    const dir = scope.tempDir();
    // The application's flag is under our checksum, and not under Java's.
    const stored = await damagedBelowFence(dir, (kept) => kept[5].physicalOffset + 19);
    await java(dir, ONE_LOG_FILE, (store) => store.put(sampleMessages("kept", 2)));
    removeDerivedFiles(dir);
    const found = await jettison(dir, ONE_LOG_FILE, (store) => store.readAll({ lost: [inTopic(stored, "kept")[5]] }));
    expect(inTopic(found, "users")).toMatchObject(asStored(NEW));
  });

  /** Large enough that whole blocks of the log die, and with the marker in every part of the message. */
  const SECRETS = sampleMessages("users", 40, { label: "secret", paddingBytes: 20_000 }).map((message, n) => ({
    ...message,
    body: message.body + ".".repeat(n % 4 === 0 ? 15_000 : 0),
    tag: "secret-tag",
    properties: { note: "secret" },
  }));

  for (const [writerName, writer] of Object.entries({ we: jettison, Java: java })) {
    test(`Java rebuilds every live message and no erased one, where ${writerName} wrote them`, async ({ scope }) => {
      const dir = scope.tempDir();
      await writer(dir, {}, (store) => fill(store, SECRETS));
      const live = await jettison(dir, {}, async (store) => {
        await store.put(SECRETS.slice(0, 9));
        await recreate(store, { erase: true });
        await store.reclaimed();
        return store.readAll();
      });
      expect(live).toMatchObject(asStored([...KEPT, ...NEW]));
      expect(filesWith(dir, "secret")).toEqual([]);
      expect(await java(dir, {}, (store) => store.readAll())).toEqual(live);

      forceJavaRebuild(dir);
      const more = sampleMessages("kept", 4, { label: "more" });
      const afterJava = await java(dir, {}, async (store) => {
        expect(await store.readAll()).toEqual(live);
        await store.put(more);
        return store.readAll();
      });
      expect(afterJava).toMatchObject(asStored([...KEPT, ...NEW, ...more]));
      await expectOnly(dir, afterJava, []);
    });
  }

  test("after a purge with erasure, Java rebuilds the later messages at their offsets", async ({ scope }) => {
    const dir = scope.tempDir();
    const later = sampleMessages("users", 6, { label: "later" });
    const live = await jettison(dir, {}, async (store) => {
      await fill(store, SECRETS);
      await store.put(SECRETS.slice(0, 6));
      await store.purgeTopic("users", { erase: true });
      await store.put(later);
      await store.reclaimed();
      return store.readAll();
    });
    expect(inTopic(live, "users").map((message) => message.queueOffset)).toEqual([23, 24, 25, 23, 24, 25]);
    expect(filesWith(dir, "secret")).toEqual([]);
    expect(await java(dir, {}, (store) => store.readAll()), "as we left it").toEqual(live);
    forceJavaRebuild(dir);
    expect(await java(dir, {}, (store) => store.readAll()), "rebuilt").toEqual(live);
    await expectOnly(dir, live, []);
  });

  test("erasing a topic's delayed messages leaves the others' at their offsets for Java", async ({ scope }) => {
    const dir = scope.tempDir();
    const delayed = (message) => ({ ...message, delayLevel: 18 });
    const live = await jettison(dir, {}, async (store) => {
      await fill(store);
      await store.put(KEPT.slice(0, 5).flatMap((message, n) => [delayed(message), delayed(SECRETS[n])]));
      await store.deleteTopic("users", { erase: true });
      await store.reclaimed();
      return store.read("SCHEDULE_TOPIC_XXXX", 17);
    });
    expect(live.map((message) => message.queueOffset)).toEqual([0, 2, 4, 6, 8]);
    expect(filesWith(dir, "secret")).toEqual([]);
    forceJavaRebuild(dir);
    const rebuilt = parked(await java(dir, {}, (store) => store.readAll()));
    // Java cannot leave a gap in a queue, so it finds empty placeholders there.
    expect(rebuilt.filter((message) => /[^\0]/.test(message.body))).toEqual(live);
  });
});
