import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect, startBroker, startNameServer } from "../../dist/index.js";
import { filesHolding, fill, inStore, jettison, json, messageCounts, scratch, storeWith } from "./support.js";

test("a store is backed up, and restored with its exported removals or with a warning", async () => {
  const [dir, cwd] = [await storeWith({ gone: 3, kept: 4 }), scratch()];
  expect((await jettison("store backup monday", { dir, cwd })).stdout).toContain(`2 topics to ${join(cwd, "monday")}`);
  await inStore(dir, (store) => store.deleteTopic("gone"));
  expect(await json("store export-removals removals", { dir, cwd })).toMatchObject({ file: join(cwd, "removals") });
  expect(await json("store restore monday --removals-from removals", { dir: "new", cwd })).toMatchObject({
    applied: { deletions: 1 },
    warnings: [],
  });
  expect([await messageCounts(join(cwd, "new")), filesHolding(join(cwd, "new"), "gone-1")]).toEqual([{ kept: 4 }, []]);
  expect(await jettison("store restore monday --dry-run", { dir: "other", cwd })).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/warning: No removals were given/),
  });
});

test("a broker makes a backup only for an admin, and only under the directory that it was started with", async () => {
  const [admin, user] = [true, false].map((admin) => ({ accessKey: `key-${admin}`, secretKey: "s".repeat(20), admin }));
  const started = async (starting) => {
    const server = await starting;
    onTestFinished(() => server.close());
    return server;
  };
  const { address: namesrv } = await started(startNameServer({ port: 0 }));
  const backupDir = scratch();
  const brokerOf = (options) =>
    started(startBroker({ dir: scratch(), port: 0, namesrv, accounts: [admin, user], ...options }));
  const clientOf = ({ accessKey, secretKey }) => started(connect({ namesrv, credentials: { accessKey, secretKey } }));
  await fill((await brokerOf({ backupDir })).store, { orders: 2 });
  await brokerOf({ brokerName: "without" });
  const [client, only] = [await clientOf(admin), { brokerName: "broker-a" }];

  await expect((await clientOf(user)).backupBrokers("b", only)).rejects.toMatchObject({ code: "ACCESS_DENIED" });
  await expect(client.backupBrokers("b")).rejects.toThrow(/"without" has no place for backups/);
  await expect(client.backupBrokers("b", { brokerName: "none" })).rejects.toThrow(/no broker "none"/);
  for (const name of ["..", "../b", join(backupDir, "b"), "a/b", "", undefined])
    await expect(client.backupBrokers(name, only)).rejects.toThrow(/a name, not a path/);
  expect(filesHolding(backupDir, "")).toEqual([]);

  const env = { JETTISON_ACCESS_KEY: admin.accessKey, JETTISON_SECRET_KEY: admin.secretKey };
  expect(await json(`store backup monday --broker broker-a --namesrv ${namesrv}`, { env })).toMatchObject({
    complete: true,
    backups: [{ ...only, dir: join(backupDir, "monday/broker-a"), topics: 1 }],
  });
  expect(filesHolding(backupDir, "orders-1")).toHaveLength(1);
  await expect(client.backupBrokers("monday", only)).rejects.toThrow(/is not empty/);
});
