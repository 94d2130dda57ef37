/** Reads scenarios, one a line, and prints each one's answers as a line. The comparison with Python runs it. */

import { createInterface } from "node:readline";
import { answersTo } from "./scenario.mjs";

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await answersTo(JSON.parse(line))));
}
