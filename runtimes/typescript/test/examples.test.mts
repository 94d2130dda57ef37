import "reflect-metadata";
import assert from "node:assert/strict";
import { test } from "node:test";
import { NestFactory } from "@nestjs/core";
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { toolsOf } from "../examples/ai-sdk.mjs";
import { ordersModule } from "../examples/nestjs-guard.mjs";
import { Publisher } from "./publisher.mjs";

const CHANGES = {
  operation: {
    scope: "orders.read",
    input_schema: { type: "object", properties: { "page[size]": { type: "integer" } } },
  },
  binding: { constraints: { rateLimitPerHour: 1, arguments: { search: { "page[size]": { maximum: 50 } } } } },
};

test("the NestJS guard answers each refusal with its status, and hands on the judged arguments", async (t) => {
  const app = await NestFactory.create(ordersModule(await new Publisher(t, CHANGES).load()), { logger: false });
  t.after(() => app.close());
  let user: object | undefined;
  app.use((request: object, _: unknown, next: () => void) => {
    Object.assign(request, { user });
    next();
  });
  await app.listen(0, "127.0.0.1");
  const url = `${await app.getUrl()}/orders/search`;
  const post = (size: unknown) =>
    fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ page_size_: size }),
    });

  assert.equal((await post(1)).status, 401);
  user = { org: "acme", scopes: [] };
  assert.deepEqual(await (await post(1)).json(), {
    code: "MISSING_SCOPE",
    reason: "search needs scopes that the caller lacks: orders.read",
  });
  user = { org: "acme", scopes: ["orders.read"] };
  assert.deepEqual([(await post("many")).status, (await post(51)).status], [400, 403]);
  assert.deepEqual(await (await post(50)).json(), { searched: { "page[size]": 50 } });
  const limited = await post(50);
  assert.deepEqual([limited.status, limited.headers.get("retry-after")], [429, "3600"]);
});

type Reply = Awaited<ReturnType<MockLanguageModelV3["doGenerate"]>>;

function reply(part: Reply["content"][number]): Reply {
  const usage = {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  };
  const unified = part.type === "text" ? "stop" : "tool-calls";
  return { content: [part], finishReason: { unified, raw: undefined }, usage, warnings: [] };
}

test("with the AI SDK, a model sees the narrowed schema, is told why not, and corrects its call", async (t) => {
  const registry = await new Publisher(t, CHANGES).load();
  const search = (size: number) =>
    reply({
      type: "tool-call",
      toolCallId: `${size}`,
      toolName: "orders_api__search",
      input: `{"page_size_": ${size}}`,
    });
  const replies = [search(500), search(50), reply({ type: "text", text: "Done." })];
  const model = new MockLanguageModelV3({ doGenerate: async () => replies.shift() as Reply });
  const ran: unknown[] = [];
  const tools = toolsOf(registry, { org: "acme", scopes: ["orders.read"] }, (decision) => ran.push(decision.arguments));

  const { text } = await generateText({ model, tools, prompt: "List my orders.", stopWhen: stepCountIs(3) });

  assert.deepEqual([text, ran], ["Done.", [{ "page[size]": 50 }]]);
  assert.match(JSON.stringify(model.doGenerateCalls[0]?.tools), /"page_size_":\{"type":"integer","maximum":50/);
  assert.match(JSON.stringify(model.doGenerateCalls[1]?.prompt), /ARGUMENTS_NOT_ALLOWED: this organisation may call/);
  assert.deepEqual(
    toolsOf(registry, { org: "acme", scopes: [] }, () => {}),
    {},
  );
});
