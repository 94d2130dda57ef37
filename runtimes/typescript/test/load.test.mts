/** Sources, keys, refreshing and saved state. The order of manifests is covered by the vectors. */

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { type LoadOptions, ManifestError } from "registry-compiler-runtime";
import { envelope, PUBLIC_PEM, Publisher, SEARCH, serve } from "./publisher.mjs";

const REVOKED = { header: { sequence: 2, bindings: [] } };

function refusal(message: RegExp) {
  return (error: unknown) => error instanceof ManifestError && message.test(error.message);
}

test("a key may be a path, a file URL, text or bytes, however an editor saved it", async (t) => {
  const publisher = new Publisher(t);
  const path = join(publisher.folder, "signing.pub");
  writeFileSync(path, `\ufeff${PUBLIC_PEM.replaceAll("\n", "\r\n")}`, "utf16le");
  for (const keys of [path, [pathToFileURL(path)], PUBLIC_PEM.replaceAll("\n", " "), Buffer.from(PUBLIC_PEM)]) {
    assert.equal((await publisher.load({ keys }, pathToFileURL(publisher.path))).header.sequence, 1);
  }
});

test("a key that cannot be used is named, and never quoted", async (t) => {
  const publisher = new Publisher(t);
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-384" });
  const cases: [LoadOptions["keys"], RegExp][] = [
    [[], /^no public key was given$/],
    [join(publisher.folder, "absent.pub"), /^cannot read the key .*absent.pub: ENOENT$/],
    [publisher.path, /manifest.json is not a PEM public key$/],
    [PUBLIC_PEM + PUBLIC_PEM, /^key 1 holds more than one key$/],
    [privateKey.export({ type: "pkcs8", format: "pem" }), /^key 1 is a private key$/],
    [[PUBLIC_PEM, publicKey.export({ type: "spki", format: "pem" })], /^key 2 is not an Ed25519 key or an ECDSA P-256/],
  ];
  for (const [keys, message] of cases) await assert.rejects(publisher.load({ keys }), refusal(message));
});

test("a revocation still arrives while the only key file cannot be read", async (t) => {
  const publisher = new Publisher(t);
  const keys = join(publisher.folder, "signing.pub");
  writeFileSync(keys, PUBLIC_PEM);
  const registry = await publisher.load({ keys });
  rmSync(keys);
  publisher.publish(REVOKED);
  assert.equal(await registry.refresh(), true);
  assert.match(registry.lastError?.message ?? "", /cannot read the key/);
});

test("options that would weaken the runtime unseen are refused", async (t) => {
  const publisher = new Publisher(t);
  await assert.rejects(publisher.load({ state_dir: "x" } as object), /state_dir is not an option/);
  await assert.rejects(publisher.load({ environment: "" }), /environment must name/);
  await assert.rejects(publisher.load({ refreshEvery: 1e9 }), /refreshEvery must be/);
  await assert.rejects(publisher.load({ clock: () => new Date(Number.NaN) }), /clock must return a valid Date/);
});

test("a file may be gzip or have a byte order mark, but must be whole and not too large", async (t) => {
  const publisher = new Publisher(t);
  const load = (bytes: string | Buffer) => {
    writeFileSync(publisher.path, bytes);
    return publisher.load();
  };
  assert.ok(await load(gzipSync(envelope())));
  assert.ok(await load(`\ufeff${envelope()}`));
  await assert.rejects(load(gzipSync(envelope()).subarray(0, 100)), refusal(/not a whole gzip file/));
  await assert.rejects(load(envelope().slice(0, -1)), refusal(/not a whole DSSE envelope/));
  await assert.rejects(load(envelope().replace("{", `{"x":[${Array(1000).fill(0)}],`)), refusal(/not a whole DSSE/));
  truncateSync(publisher.path, 2 ** 28 + 1);
  await assert.rejects(publisher.load(), refusal(/larger than 256 MiB/));
  await assert.rejects(publisher.load({}, publisher.folder), refusal(/^cannot read .*: EISDIR$/));
});

test("a URL is asked again with its ETag", async (t) => {
  let current = { tag: '"1"', body: envelope() };
  const statuses: number[] = [];
  const url = await serve(t, (request, response) => {
    const status = request.headers["if-none-match"] === current.tag ? 304 : 200;
    statuses.push(status);
    response.writeHead(status, { etag: current.tag }).end(current.body);
  });
  const registry = await new Publisher(t).load({}, url);
  assert.equal(await registry.refresh(), false);
  current = { tag: '"2"', body: envelope(REVOKED) };
  assert.deepEqual(await Promise.all([registry.refresh(), registry.refresh()]), [true, false]);
  assert.deepEqual(statuses, [200, 304, 200, 304]);
});

test("headers and a password go only to the host that was named", async (t) => {
  const seen: unknown[] = [];
  const other = await serve(t, ({ headers }, response) => {
    seen.push([headers["x-key"], headers.authorization]);
    response.end(envelope());
  });
  const named = await serve(t, ({ headers, url }, response) => {
    seen.push([headers["x-key"], headers.authorization]);
    response.writeHead(302, { location: url === "/" ? "/moved" : other }).end();
  });
  await new Publisher(t).load({ headers: { "x-key": "k" } }, named.replace("//", "//u:p@"));
  const own = ["k", `Basic ${btoa("u:p")}`];
  assert.deepEqual(seen, [own, own, [undefined, undefined]]);
});

test("a failed download says why, and shows no secret", async (t) => {
  const publisher = new Publisher(t);
  const url = await serve(t, (request, response) => {
    if (request.url === "/slow") response.write("{");
    else if (request.url === "/loop") response.writeHead(302, { location: "/loop" }).end();
    else response.writeHead(403).end();
  });
  const withSecrets = `${url.replace("//", "//u:secret@")}/m?token=secret`;
  await assert.rejects(publisher.load({}, withSecrets), { message: `cannot fetch ${url}/m: it answered 403` });
  await assert.rejects(publisher.load({ timeout: 0.05 }, `${url}/slow`), refusal(/no whole answer within 0.05 s$/));
  await assert.rejects(publisher.load({}, `${url}/loop`), refusal(/too many redirects$/));
  const headers = { "x-key": "secret\nsecret" };
  await assert.rejects(publisher.load({ headers }, url), refusal(/\/: the URL or a header is malformed$/));
});

test("refreshing in the background outlives failures, warns of each once, and stops at close", async (t) => {
  const requests = new EventEmitter();
  let body = envelope();
  const url = await serve(t, (_, response) => {
    response.end(body);
    requests.emit("request");
  });
  const afterRequests = async (count: number) => {
    for (let seen = 0; seen < count; seen++) await once(requests, "request");
  };
  const publisher = new Publisher(t);
  const registry = await publisher.load({ refreshEvery: 0.001 }, url);
  body = "down";
  await afterRequests(3);
  assert.equal((await registry.authorize(SEARCH)).code, "ALLOWED");
  body = envelope(REVOKED);
  await afterRequests(2);
  assert.equal((await registry.authorize(SEARCH)).code, "TOOL_NOT_ALLOWED");
  assert.equal(registry.lastError, undefined);
  assert.deepEqual(publisher.warnings, [
    "this is not a whole DSSE envelope; the manifest in force has sequence 1, issued 2026-01-01T00:00:00Z",
  ]);

  registry.close();
  await registry.refresh();
  body = envelope({ header: { sequence: 3 } });
  const witness = await publisher.load({ refreshEvery: 0.001 }, url);
  await afterRequests(5);
  witness.close();
  assert.equal(registry.header.sequence, 2);
});

test("a coming expiry is warned of every hour", async (t) => {
  const publisher = new Publisher(t, { header: { expires_at: "2026-01-05T00:00:00Z" } });
  const registry = await publisher.load();
  const counts = [];
  for (const time of ["03T23:59:59", "04T00:00:00", "04T00:59:59", "04T01:00:00"]) {
    publisher.now = new Date(`2026-01-${time}Z`);
    await registry.authorize(SEARCH);
    counts.push(publisher.warnings.length);
  }
  assert.deepEqual(counts, [0, 1, 1, 2]);
});

test("only the newest manifest stays saved, and a revocation holds even when it cannot be saved", async (t) => {
  const publisher = new Publisher(t);
  const stateDir = join(publisher.folder, "state");
  const registry = await publisher.load({ stateDir });
  publisher.publish({ header: { sequence: 2 } });
  await registry.refresh();
  assert.match(readdirSync(stateDir).join(), /^prod\.[0-9a-f]{12}\.2\.1767225600\.json$/);

  rmSync(stateDir, { recursive: true });
  writeFileSync(stateDir, "");
  publisher.publish({ header: { sequence: 3, bindings: [] } });
  assert.equal(await registry.refresh(), true);
  assert.equal((await registry.authorize(SEARCH)).code, "TOOL_NOT_ALLOWED");
  assert.match(registry.lastError?.message ?? "", /cannot keep the last good manifest/);
  await assert.rejects(publisher.load({ stateDir }), refusal(/cannot keep the last good manifest/));
});
