import fs from "fs-extra";
import { Command } from "commander";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mmapIoSkipReason } from "../os/mappers.js";
import { fingerprint, inStore, jettison, json, messageCounts, ROOT, scratch, storeWith } from "./support.js";

async function allCommands() {
  const program = new Command("jettison");
  for (const file of fs.readdirSync(join(ROOT, "src/cli/commands"))) {
    (await import(join(ROOT, "src/cli/commands", file))).register(program);
  }
  const leaves = (command, path) =>
    command.commands.length === 0
      ? [[path.join(" "), command]]
      : command.commands.flatMap((sub) => leaves(sub, [...path, sub.name()]));
  return leaves(program, []);
}

test("every command has --json, examples in its help, and its name and flags in the manual", async () => {
  const manual = fs.readFileSync(join(ROOT, "docs/command-line.md"), "utf8");
  for (const [name, command] of await allCommands()) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toContain("--json");
    expect(help.split("Examples:")[1]).toContain(`jettison ${name}`);
    for (const wanted of [name, ...command.options.map(({ long }) => long)]) expect(manual).toContain(wanted);
    expect(help.includes("--mapper"), name).toBe(name !== "namesrv" && help.includes("--dir <"));
  }
});

test("help and the version succeed, and a wrong command line exits 2 with its cause", async () => {
  expect(await jettison("--help")).toMatchObject({ status: 0, stdout: expect.stringMatching(/topic[^]*namesrv/) });
  expect((await jettison("--version")).stdout.trim()).toBe(fs.readJsonSync(join(ROOT, "package.json")).version);
  expect(await jettison("topic")).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("delete") });
  expect(await jettison("topic delte x")).toMatchObject({ status: 2, stderr: expect.stringContaining("mean delete") });
  const { status, stdout, stderr } = await jettison("topic create t --queues 2x --json");
  expect([status, stdout, JSON.parse(stderr).error.code]).toEqual([2, "", "INVALID_ARGUMENT"]);
});

test("only topic create makes a store, and it can make one beside the README of store-data", async () => {
  const cwd = scratch();
  for (const words of ["topic list", "topic delete a --force", "send a b", "topic create ../x"]) {
    const { status, stderr } = await jettison(words, { cwd });
    expect([status, stderr]).toEqual([1, expect.stringMatching(/STORE_NOT_FOUND|INVALID_TOPIC_NAME/)]);
  }
  expect(fs.readdirSync(cwd)).toEqual([]);
  fs.copySync(join(ROOT, "store-data/README.md"), join(cwd, "store-data/README.md"));
  expect(await json("topic create a", { cwd })).toMatchObject({ name: "a", queues: 4, created: true });
  expect(await messageCounts(join(cwd, "store-data"))).toEqual({ a: 0 });
});

test("commands that only look change no file", async () => {
  const dir = await storeWith({ orders: 3 });
  const before = fingerprint(dir);
  for (const words of [
    "topic list",
    "consume orders",
    "store info",
    "store verify",
    "topic delete orders --dry-run -f",
  ]) {
    expect(await jettison(words, { dir })).toMatchObject({ status: 0 });
  }
  expect(fingerprint(dir)).toEqual(before);
});

test("while another process has the store open, looking works and changing is refused", async () => {
  const dir = await storeWith({ orders: 3 });
  await inStore(dir, async (store) => {
    await store.append({ topic: "orders", body: "fresh" });
    expect(await json("topic info orders", { dir })).toMatchObject({ messages: 4 });
    expect(await json("store info", { dir })).toMatchObject({ dir, messages: 4 });
    const refused = await jettison("topic delete orders --force", { dir });
    expect(refused).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringMatching(/--namesrv[^]*STORE_LOCKED/),
    });
  });
});

test("a command that could mean two places deletes in neither", async () => {
  const cwd = scratch();
  const dir = await storeWith({ orders: 1 }, { dir: join(cwd, "store-data") });
  // Each of these commands must stop before it connects, so the address need not be one.
  const namesrv = "not:an:address:";
  const deletion = ["topic", "delete", "orders", "--force"];
  for (const [flags, env] of [
    [[], { NAMESRV_ADDR: namesrv }],
    [["--dir", dir, "--namesrv", namesrv]],
    [["--dir", "elsewhere", "--dir", dir]],
    [["--dir", ""]],
    [["--namesrv", ""]],
    [["--cluster", "production"]],
  ]) {
    expect(await jettison([...deletion, ...flags], { cwd, env }), flags.join(" ")).toMatchObject({ status: 2 });
  }
  expect(await messageCounts(dir)).toEqual({ orders: 1 });
  expect(await jettison(deletion, { dir, env: { NAMESRV_ADDR: namesrv } })).toMatchObject({ status: 0 });
  expect(await messageCounts(dir)).toEqual({});
});

test("--mapper mmap-io loads, although the addon's loader reads --dir as an option of its own", async ({ skip }) => {
  const reason = mmapIoSkipReason();
  skip(reason !== undefined, reason);
  const dir = await storeWith({ orders: 2 });
  expect(await json("topic delete orders --force --mapper mmap-io", { dir })).toMatchObject([{ messages: 2 }]);
});
