import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/connect.js";
import { runBroker } from "../broker/support.js";
import { fill, jettison, json, scratch, start } from "./support.js";

test("with a broker away, a removal exits 1 and calls nothing erased, until the broker returns or is retired", async () => {
  const root = scratch();
  const ready = await start("namesrv --port 0 --json", { dir: join(root, "namesrv") }).waitFor("stdout", "}");
  const { namesrv } = JSON.parse(ready);
  const run = (brokerName) => runBroker({ brokerName, namesrv, dir: join(root, brokerName) });
  const [, b, c] = await Promise.all(["a", "b", "c"].map(run));
  const client = await connect({ namesrv, timeoutMs: 60_000 });
  onTestFinished(() => client.close());
  await fill(client, { t: 6 });
  await Promise.all([b.close(), c.close()]);
  const options = { env: { NAMESRV_ADDR: namesrv } };

  const deleted = await jettison("topic delete t --erase --wait --force", options);
  expect(deleted).toMatchObject({ status: 1, stdout: expect.stringMatching(/broker b .*PENDING/) });
  expect(deleted.stderr).toContain("brokers that are away: b, c");
  expect(deleted.stdout + deleted.stderr).not.toMatch(/erased|Deleted t|warning/i);
  const [info, pending] = await Promise.all([json("topic info t", options), json("cluster pending", options)]);
  expect(info).toMatchObject({ exists: false, state: "pending", erasing: true });
  expect(pending.map(({ brokerName }) => brokerName).sort()).toEqual(["b", "c"]);

  await run("b");
  expect(await jettison("cluster retire c --force", options)).toMatchObject({ status: 0 });
  await expect.poll(() => client.listPendingRemovals(), { timeout: 30_000 }).toEqual([]);
  expect(await json("topic info t", options)).toMatchObject({ state: "erased", pending: [] });
});
