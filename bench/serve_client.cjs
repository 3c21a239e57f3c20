// The client's half of bench/serve.py: serve_client.cjs FOLDER TASK ARGUMENT...
// FOLDER has E2B's client. It prints one JSON value.
"use strict";
const crypto = require("node:crypto");
const { Sandbox } = require("node:module").createRequire(`${process.argv[2]}/`)("e2b");

async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

const tasks = {
  // Python times the baseline, which starts from here only after a costly fork.
  async latency(rounds) {
    const live = await Sandbox.create(), times = { whole: [], command: [] };
    for (let round = -50; round < Number(rounds); round++) {
      const whole = await seconds(async () => {
        const box = await Sandbox.create();
        await box.commands.run("true");
        await box.kill();
      });
      const command = await seconds(() => live.commands.run("true"));
      if (round >= 0) times.whole.push(whole), times.command.push(command);
      console.log("null");
      await new Promise((resolve) => process.stdin.once("data", resolve));
    }
    await live.kill();
    return times;
  },

  async idle(count) {
    for (let made = 0; made < Number(count); made++)
      await (await Sandbox.create({ timeoutMs: 3600000 })).commands.run("true");
    return count;
  },

  async transfer(mebibytes) {
    const box = await Sandbox.create(), sent = crypto.createHash("sha256"), got = crypto.createHash("sha256");
    const random = crypto.createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16));
    let left = Number(mebibytes);
    const source = new ReadableStream({ pull(into) {
      if (!left--) return into.close();
      const block = random.update(Buffer.alloc(1 << 20));
      sent.update(block);
      into.enqueue(block);
    } });
    const upload = await seconds(() => box.files.write("big", source));
    const download = await seconds(async () => {
      for await (const block of await box.files.read("big", { format: "stream" })) got.update(block);
    });
    await box.kill();
    if (sent.digest("hex") !== got.digest("hex")) throw new Error("the file came back changed");
    return { upload, download };
  },

  async load(clients, duration) {
    const end = Date.now() + 1000 * Number(duration), errors = [];
    let rounds = 0;
    async function round(text) {
      const box = await Sandbox.create();
      await box.files.write("in", text);
      await box.commands.run("rev in > out");
      if ((await box.files.read("out")).trim() !== [...text].reverse().join("")) throw new Error("wrong file");
      await box.kill();
    }
    await Promise.all(Array.from({ length: Number(clients) }, async () => {
      while (Date.now() < end) await round(`round ${rounds++}`).catch((error) => errors.push(error.message));
    }));
    return { rounds, errors: errors.length, first: errors[0] };
  },
};

tasks[process.argv[3]](...process.argv.slice(4)).then((result) => process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit()));
