// Uses each tool through an official MCP client, and prints what it saw.
// Arguments: sdk|legacy|auto|pinned, a client's configuration, and a file for assess.
const fs = require("node:fs");

const [kind, configuration, request] = process.argv.slice(2);
const paths = kind === "sdk" ? ["sdk/client/index.js", "sdk/client/stdio.js"] : ["client", "client/stdio"];
const [{ Client }, { StdioClientTransport }] = paths.map((path) => require(`@modelcontextprotocol/${path}`));

async function main() {
  const mode = kind === "pinned" ? { pin: "2026-07-28" } : kind;
  const client = new Client({ name: "test", version: "1" }, kind === "sdk" ? {} : { versionNegotiation: { mode } });
  const transport = new StdioClientTransport({ ...JSON.parse(configuration).mcpServers.cordon, env: process.env });
  const seen = { errors: [] };
  transport.setProtocolVersion = (revision) => (seen.revision = revision);
  client.onerror = (error) => seen.errors.push(String(error));
  await client.connect(transport);
  const call = async (name, given, options) => {
    const result = await client.callTool({ name, arguments: given }, ...(kind === "sdk" ? [undefined] : []), options);
    if (result.isError) throw new Error(JSON.stringify(result));
    return result;
  };
  const facts = async (name, given) => (await call(name, given)).structuredContent;

  seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
  seen.stdout = (await facts("run_code", { language: "python", code: "print(6 * 7)" })).stdout;
  const drawn = await call("run_code", { language: "shell", code: "printf 'GIF89a\\1\\0\\1\\0\\0\\0\\0;' > a.gif" });
  seen.image = drawn.content.find((block) => block.type === "image").mimeType;
  const { sandbox_id } = await facts("sandbox_create", {});
  await call("file_write", { sandbox_id, path: "a", content: "ab" });
  await call("sandbox_exec", { sandbox_id, command: "tr a-z A-Z < a > b" });
  seen.read = (await facts("file_read", { sandbox_id, path: "b" })).text;
  seen.cell = (await facts("sandbox_run_code", { sandbox_id, language: "node", code: "6 * 7" })).results[0].text;
  seen.listed = (await facts("file_list", { sandbox_id })).text;
  seen.cancelled = await call("sandbox_exec", { sandbox_id, command: "sleep 50" }, { signal: AbortSignal.timeout(100) })
    .then(() => false, () => true);
  seen.decision = (await facts("assess", JSON.parse(fs.readFileSync(request, "utf8")))).decision;
  seen.cleanup = (await facts("sandbox_destroy", { sandbox_id })).cleanup;
  await client.close();
  console.log(JSON.stringify(seen));
}

main();
