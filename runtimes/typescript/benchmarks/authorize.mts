/** `authorize` beside Ajv alone on the same arguments: `npm run benchmark`. */

import { Ajv2020 } from "ajv/dist/2020.js";
import { Publisher, SEARCH } from "../test/publisher.mjs";

const ROUNDS = 15;
const CALLS = 100_000;

const FIELDS = {
  query: { type: "string", minLength: 1, maxLength: 200 },
  region: { enum: ["eu", "us", "apac"] },
  limit: { type: "integer", minimum: 1, maximum: 100 },
  tags: { type: "array", items: { type: "string" }, maxItems: 10 },
};
const VALUES = { query: "late shipments", region: "eu", limit: 20, tags: ["open", "priority"] };
const record = (properties: object) => ({
  type: "object",
  properties,
  required: ["query"],
  additionalProperties: false,
});

const CASES: Record<string, [object, object]> = {
  "4 arguments": [record(FIELDS), VALUES],
  "5 arguments, one with a pattern": [
    record({ ...FIELDS, order: { type: "string", pattern: "^[A-Z]-[0-9]{3,8}$" } }),
    { ...VALUES, order: "A-10045" },
  ],
  "a list of 20 such objects": [
    record({ ...FIELDS, batch: { type: "array", items: record(FIELDS) } }),
    { ...VALUES, batch: Array(20).fill(VALUES) },
  ],
};

/** Nanoseconds of CPU time for each call, as the best of alternating rounds. */
async function race(works: (() => Promise<boolean>)[]): Promise<number[]> {
  const best = works.map(() => Infinity);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, work] of works.entries()) {
      const start = process.cpuUsage();
      if (!(await work())) throw new Error("a call was refused");
      const { user, system } = process.cpuUsage(start);
      best[index] = Math.min(best[index] as number, ((user + system) * 1000) / CALLS);
    }
  }
  return best;
}

const cleanups: (() => void)[] = [];
for (const [name, [schema, values]] of Object.entries(CASES)) {
  const changes = { operation: { input_schema: schema, scope: "orders.read" } };
  const registry = await new Publisher({ after: (step) => cleanups.push(step) }, changes).load({ clock: undefined });
  const given = JSON.parse(JSON.stringify(values));
  const { org, tool, operation } = SEARCH;
  const scopes = ["orders.read"];
  const validate = new Ajv2020().compile(schema);
  const validateLater = async (value: unknown) => validate(value);

  const [alone = 0, awaited = 0, authorize = 0] = await race([
    async () => {
      for (let call = 0; call < CALLS; call++) if (!validate(given)) return false;
      return true;
    },
    async () => {
      for (let call = 0; call < CALLS; call++) if (!(await validateLater(given))) return false;
      return true;
    },
    async () => {
      for (let call = 0; call < CALLS; call++) {
        if (!(await registry.authorize({ org, tool, operation, arguments: given, scopes })).allowed) return false;
      }
      return true;
    },
  ]);
  const beside = (time: number) => `${time.toFixed(0)} ns (${(authorize / time).toFixed(1)}x)`;
  console.log(`${name}: authorize ${authorize.toFixed(0)} ns, Ajv ${beside(alone)}, Ajv awaited ${beside(awaited)}`);
}
for (const step of cleanups) step();
