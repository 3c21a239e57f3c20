// Clients of several replicas, through E2B's official one: replicas_client.cjs FOLDER URL...
// Each step of a round goes to the next replica. It prints a line when every replica has had rounds,
// and goes on until stdin gives it the URL of one that was killed, and for some rounds after that.
"use strict";
const assert = require("node:assert/strict");
const { Sandbox } = require("node:module").createRequire(`${process.argv[2]}/`)("e2b");

let urls = process.argv.slice(3), turn = 0, rounds = 0, last = Infinity;
const failures = [];

function next(used) {
  const url = urls[turn++ % urls.length];
  used.push(url);
  return { apiUrl: url, sandboxUrl: url };
}

async function round(text) {
  const used = [], isLate = last < Infinity;
  let id = "";
  try {
    id = (await Sandbox.create(next(used))).sandboxId;
    await (await Sandbox.connect(id, next(used))).files.write("in", text);
    const { stdout } = await (await Sandbox.connect(id, next(used))).commands.run("sleep 0.05; cat in");
    assert.equal(stdout, text);
    assert.equal(await Sandbox.kill(id, next(used)), true);
  } catch (error) {
    failures.push({ id, url: used.at(-1), isLate, message: error.message });
  }
  if (++rounds === 30) console.log("busy");
}

process.stdin.once("data", (line) => {
  urls = urls.filter((url) => url !== String(line).trim());
  last = rounds + 40;
});
Promise.all(Array.from({ length: 8 }, async (_, client) => {
  while (rounds < last) await round(`${client} ${rounds}`);
})).then(() => process.stdout.write(`${JSON.stringify(failures)}\n`, () => process.exit()));
