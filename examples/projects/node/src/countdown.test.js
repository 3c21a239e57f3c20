import assert from "node:assert";
import test from "node:test";

import { countdown } from "./countdown.js";

test("it names the minutes", () => assert.match(countdown(120000), / in 2m$/));
