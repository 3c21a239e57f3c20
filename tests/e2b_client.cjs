// Uses a server as programs do, through E2B's official clients: e2b_client.cjs FOLDER TASK...
// FOLDER has the clients. It exits 1 if a task failed, and prints why.
"use strict";
const assert = require("node:assert/strict");
const crypto = require("node:crypto");
const http = require("node:http");
const load = require("node:module").createRequire(`${process.argv[2]}/`);
const { Sandbox, CommandExitError, TimeoutError, NotFoundError } = load("e2b");
const interpreter = load("@e2b/code-interpreter");

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function eventually(condition) {
  for (const giveUp = Date.now() + 90000; !(await condition()); await pause(30))
    assert.ok(Date.now() < giveUp, `never came about: ${condition}`);
}

// Not every resolver knows the names under localhost, so this says the name and skips the look-up.
function get(host, path) {
  const { hostname, port } = new URL(process.env.E2B_API_URL);
  return new Promise((resolve, reject) =>
    http.get({ host: hostname, port, path, headers: { host } }, async (reply) =>
      resolve([reply.statusCode, Buffer.concat(await reply.toArray()).toString()])
    ).on("error", reject));
}

const tasks = {
  async lifecycle() {
    const metadata = { task: "life & death=100%" };
    const box = await Sandbox.create({ metadata, envs: { GREETING: "hello" }, timeoutMs: 600000 });
    const other = await Sandbox.create({ metadata });
    const pages = Sandbox.list({ query: { metadata }, limit: 1 });
    const listed = [...(await pages.nextItems()), ...(await pages.nextItems())];
    assert.deepEqual(listed.map((each) => each.sandboxId), [other.sandboxId, box.sandboxId]);
    assert.equal(pages.hasNext, false);

    await box.commands.run("while :; do echo >> ticks; sleep 0.02; done", { background: true, timeoutMs: 0 });
    await box.pause();
    assert.equal(await box.isRunning(), false);
    assert.equal((await box.getInfo()).state, "paused");
    const again = await Sandbox.connect(box.sandboxId);
    assert.equal((await again.commands.run("echo $GREETING $USER $PWD")).stdout, "hello user /home/user\n");
    const ticks = async () => (await again.commands.run("cat ticks 2> /dev/null | wc -l")).stdout;
    const before = await ticks();
    await eventually(async () => (await ticks()) !== before);

    const [sample] = await box.getMetrics();
    assert.ok(sample.memUsed > 0 && sample.memUsed < sample.memTotal && sample.diskTotal > 0);
    await other.setTimeout(1000);
    await eventually(async () => !(await other.isRunning()));
    await box.kill();
    assert.equal(await Sandbox.kill(box.sandboxId), false);
    await assert.rejects(Sandbox.connect(box.sandboxId), NotFoundError);
  },

  async commands() {
    const box = await Sandbox.create();
    const pieces = [];
    const cat = await box.commands.run("echo first; cat; echo é >&2", {
      background: true, stdin: true, onStdout: (text) => pieces.push(text) });
    await eventually(() => pieces.length);
    assert.deepEqual((await box.commands.list()).map((each) => each.pid), [cat.pid]);
    const joined = await box.commands.connect(cat.pid);
    await box.commands.sendStdin(cat.pid, "second\n");
    await cat.closeStdin();
    const ended = await cat.wait();
    assert.deepEqual([ended.stdout, ended.stderr], ["first\nsecond\n", "é\n"]);
    assert.equal((await joined.wait()).stdout, "second\n");

    await assert.rejects(box.commands.run("exit 7"), (error) => error instanceof CommandExitError && error.exitCode === 7);
    await assert.rejects(box.commands.run("sleep 900", { timeoutMs: 500 }), TimeoutError);
    await assert.rejects(box.commands.run("true", { cwd: "/nowhere" }), /\/nowhere/);
    assert.equal((await box.commands.run("echo $A; pwd", { envs: { A: "b" }, cwd: "/tmp", user: "root" })).stdout, "b\n/tmp\n");
    assert.equal((await box.commands.run("seq 300000")).stdout.length, 1988895);
    const sleeper = await box.commands.run("sleep 901 & sleep 902", { background: true });
    assert.equal(await sleeper.kill(), true);
    await eventually(async () => (await box.commands.run("pgrep -c sleep || true")).stdout === "0\n");
    if (box.commands.streamInput) {
      const counter = await box.commands.run("wc -c", { background: true, stdin: true });
      const input = box.commands.streamInput(counter.pid);
      await input.send(new Uint8Array(300000));
      await input.send("abc");
      await input.close();
      await counter.closeStdin();
      assert.equal((await counter.wait()).stdout, "300003\n");
    }
    const cut = await box.commands.run("sleep 903", { background: true });
    await box.kill();
    await assert.rejects(cut.wait(), /killed/);
  },

  async terminal() {
    const box = await Sandbox.create();
    let screen = "";
    const shell = await box.pty.create({ cols: 80, rows: 24, timeoutMs: 0, onData: (data) => (screen += Buffer.from(data)) });
    const type = (text) => box.pty.sendInput(shell.pid, Buffer.from(text));
    await type("stty size\n");
    await eventually(() => screen.includes("24 80"));
    await box.pty.resize(shell.pid, { cols: 111, rows: 33 });
    await eventually(async () => (await type("stty size\n"), screen.includes("33 111")));
    await type("exit 3\n");
    await assert.rejects(shell.wait(), (error) => error.exitCode === 3);
    await box.kill();
  },

  async files() {
    const box = await Sandbox.create();
    const bytes = crypto.randomBytes(3000000), seen = [];
    await box.files.makeDir("data");
    const watch = await box.files.watchDir("data", (event) => seen.push(`${event.type} ${event.name}`), { recursive: true, timeoutMs: 0 });
    await box.files.write([{ path: "data/é x.txt", data: "text" }, { path: "data/in/empty", data: "" }]);
    await box.files.write("/tmp/bytes", new Blob([bytes]).stream(), { gzip: true });
    assert.equal(await box.files.read("~/data/é x.txt"), "text");
    assert.equal(await box.files.read("data/in/empty"), "");
    assert.equal((await box.files.rename("/tmp/bytes", "data/bytes")).size, bytes.length);
    assert.ok(bytes.equals(await box.files.read("data/bytes", { format: "bytes" })));
    assert.deepEqual((await box.files.list("data", { depth: 2 })).map((each) => `${each.type} ${each.name}`),
      ["file bytes", "dir in", "file empty", "file é x.txt"]);
    assert.equal(await box.files.makeDir("data/in"), false);
    assert.equal(await (await fetch(await box.downloadUrl("data/é x.txt"))).text(), "text");
    await box.files.remove("data/in");
    await eventually(() => seen.includes("write é x.txt") && seen.includes("remove in"));
    await watch.stop();
    assert.equal(await box.files.exists("data/in"), false);
    await assert.rejects(box.files.read("missing"), NotFoundError);
    await box.kill();
  },

  async port() {
    const box = await Sandbox.create();
    assert.equal((await get(box.getHost(8000), "/"))[0], 502);
    await box.files.write("page.txt", "served");
    await box.commands.run("python -m http.server 8000", { background: true, timeoutMs: 0 });
    await eventually(async () => (await get(box.getHost(8000), "/page.txt"))[1] === "served");
    await box.kill();
  },

  async interpreter() {
    const box = await interpreter.Sandbox.create();
    await box.files.write("sales.csv", "month,total\njan,3\nfeb,5\n");
    const table = await box.runCode("import pandas\nsales = pandas.read_csv('sales.csv')\nprint('read')\nsales");
    assert.deepEqual([table.logs.stdout, table.results[0].data.total], [["read\n"], [3, 5]]);
    assert.match(table.results[0].html, /<table/);
    const chart = await box.runCode("import matplotlib.pyplot as plt\nplt.bar(sales.month, sales.total)\nplt.show()");
    assert.equal(Buffer.from(chart.results[0].png, "base64").subarray(1, 4).toString(), "PNG");
    await assert.rejects(box.runCode("while True: pass", { timeoutMs: 500 }), TimeoutError);
    assert.equal((await box.runCode("int(sales.total.sum())")).text, "8");
    assert.deepEqual((await box.runCode("[1 / 3, 0.1]")).results[0].json, [1 / 3, 0.1]);
    const failed = await box.runCode("1 / 0");
    assert.equal(failed.error.name, "ZeroDivisionError");
    assert.match(failed.error.traceback, /1 \/ 0/);

    await box.runCode("const n = await Promise.resolve(6)", { language: "js" });
    assert.equal((await box.runCode("n * 7", { language: "javascript" })).text, "42");
    const context = await box.createCodeContext({ cwd: "/tmp" });
    assert.equal((await box.runCode("sales", { context })).error.name, "NameError");
    await box.runCode("kept = 1", { context });
    await box.restartCodeContext(context);
    assert.equal((await box.runCode("kept", { context })).error.name, "NameError");
    await box.removeCodeContext(context);
    assert.deepEqual((await box.listCodeContexts()).map((each) => each.language), ["python", "javascript"]);
    assert.match((await box.runCode("1", { language: "r" })).error.value, /python, javascript/);
    await box.kill();
  },

  async unsupported() {
    const box = await Sandbox.create();
    await assert.rejects(box.createSnapshot(), /501.*cannot be saved/);
    await assert.rejects(Sandbox.create("elsewhere"), /404.*--template/);
    await assert.rejects(Sandbox.create({ apiKey: `e2b_${"0".repeat(40)}` }), /does not know that key/);
    await box.kill();
  },
};

(async () => {
  for (const name of process.argv.slice(3))
    await tasks[name]().catch((error) => {
      console.log(`${name}: ${error.stack}`);
      process.exitCode = 1;
    });
  process.exit();
})();
