import { mkdirSync, writeFileSync } from "node:fs";

import { countdown } from "./countdown.js";

mkdirSync("dist", { recursive: true });
writeFileSync("dist/index.html", `<!doctype html>\n<h1>${countdown(120000)}</h1>\n`);
