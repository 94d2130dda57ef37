// Verifies a manifest with Node's standard library alone, and prints its payload. docs/manifest.md has the format.
//
//   node verify-manifest.mjs MANIFEST PUBLIC_KEY ENVIRONMENT [NOW]

import { createPublicKey, verify } from "node:crypto";
import { readFileSync } from "node:fs";

const PAYLOAD_TYPE = "application/vnd.registry-compiler.manifest+json";
const MAX_SIGNATURES = 16;
const CLOCK_SKEW_MS = 5 * 60 * 1000;

function openManifest(text, pem, environment, now) {
  const { payloadType, payload, signatures } = JSON.parse(text);
  if (payloadType !== PAYLOAD_TYPE) throw new Error("the payload type is not a manifest's");
  if (signatures.length > MAX_SIGNATURES) throw new Error("there are too many signatures");

  const key = createPublicKey(pem);
  const isP256 = key.asymmetricKeyDetails.namedCurve === "prime256v1";
  if (!isP256 && key.asymmetricKeyType !== "ed25519") throw new Error("the key is neither Ed25519 nor ECDSA P-256");
  const bytes = Buffer.from(payload, "base64"); // reads both alphabets
  const signed = Buffer.concat([Buffer.from(`DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${bytes.length} `), bytes]);
  if (!signatures.some(({ sig }) => verify(isP256 ? "sha256" : null, signed, key, Buffer.from(sig, "base64")))) {
    throw new Error("no trusted key signed this manifest");
  }

  // Only the bytes that were verified are parsed. A date that cannot be read is NaN, and fails its comparison.
  const manifest = JSON.parse(bytes.toString("utf8"));
  if (manifest.format_version !== 1) throw new Error("the format_version is unknown");
  if (manifest.environment !== environment) throw new Error("the manifest is for another environment");
  if (!(Date.parse(manifest.issued_at) <= now + CLOCK_SKEW_MS)) throw new Error("the manifest is from the future");
  if (manifest.expires_at !== null && !(now < Date.parse(manifest.expires_at))) throw new Error("the manifest has expired");
  return manifest;
}

const [path, keyPath, environment, time] = process.argv.slice(2);
if (environment === undefined) {
  console.error("usage: node verify-manifest.mjs MANIFEST PUBLIC_KEY ENVIRONMENT [NOW]");
  process.exit(2);
}
try {
  const now = time === undefined ? Date.now() : Date.parse(time);
  const manifest = openManifest(readFileSync(path, "utf8"), readFileSync(keyPath), environment, now);
  console.log(JSON.stringify(manifest, null, 2));
} catch (error) {
  console.error(`refused: ${error.message}`);
  process.exitCode = 1;
}
