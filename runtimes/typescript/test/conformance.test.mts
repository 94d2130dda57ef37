import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { CODES } from "registry-compiler-runtime";
import { answersTo, type Scenario } from "./scenario.mjs";

const FOLDER = new URL("../../../../conformance/", import.meta.url);
const files = readdirSync(FOLDER).filter((name) => name.endsWith(".json"));
const scenarios: Scenario[] = files.flatMap((name) => JSON.parse(readFileSync(new URL(name, FOLDER), "utf8")));

for (const scenario of scenarios) {
  test(scenario.name, async () => {
    const answers = await answersTo(scenario);
    for (const [index, { expect = {}, ...step }] of scenario.steps.entries()) {
      const answer = Object.fromEntries(Object.keys(expect).map((name) => [name, answers[index]?.[name]]));
      const about = JSON.stringify({ ...step, envelope: undefined });
      assert.deepEqual({ about, ...answer }, { about, ...expect });
    }
  });
}

test("the package has exactly the codes that the vectors expect", () => {
  const expected = scenarios.flatMap(({ steps }) => steps.flatMap((step) => step.expect?.code ?? []));
  assert.deepEqual(new Set(expected), new Set(CODES));
});
