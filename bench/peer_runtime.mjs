// Runs /bin/true in Anthropic's sandbox-runtime for each line of stdin: peer_runtime.mjs FOLDER
// It is used as a library, so Node and its proxies have started already.
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { SandboxManager } = await import(
  createRequire(`${process.argv[2]}/`).resolve("@anthropic-ai/sandbox-runtime"));
await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
});
for await (const _ of createInterface({ input: process.stdin })) {
  const command = await SandboxManager.wrapWithSandbox("/bin/true");
  console.log(spawnSync(command, { shell: true, stdio: "ignore" }).status);
}
await SandboxManager.reset();
