/** DSSE envelopes with Ed25519 or ECDSA P-256 signatures. No I/O. */

import { type KeyObject, verify } from "node:crypto";
import { ManifestError } from "../errors.js";

const PAYLOAD_TYPE = "application/vnd.registry-compiler.manifest+json";
const MAX_SIGNATURES = 16;
const MAX_VALUES = 1000;
export const MAX_BYTES = 256 * 2 ** 20;

export interface Envelope {
  payload: Buffer;
  signatures: Buffer[];
}

export function tooLarge(): ManifestError {
  return new ManifestError(`the manifest is larger than ${MAX_BYTES >> 20} MiB`, "check that it is a manifest");
}

/** The text of a file as it may have been saved: PowerShell's `>` writes UTF-16. */
export function textOf(bytes: Uint8Array): string {
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);
}

/** The envelope's parts, if one of `keys` signed it. */
export function verified(bytes: Uint8Array, keys: readonly KeyObject[]): Envelope {
  const envelope = unpack(textOf(bytes));
  if (isSignedBy(envelope, keys)) return envelope;
  throw new ManifestError(
    "no trusted key signed this manifest, or it was changed after signing",
    "check that the public key belongs to the key that built it",
  );
}

/** `keyid` is only a hint, so every pair of key and signature is tried. */
export function isSignedBy({ payload, signatures }: Envelope, keys: readonly KeyObject[]): boolean {
  // DSSE's pre-authentication encoding, which binds the type to the payload.
  const message = Buffer.concat([
    Buffer.from(`DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${payload.length} `),
    payload,
  ]);
  return keys.some((key) => {
    const digest = key.asymmetricKeyType === "ec" ? "sha256" : null;
    return signatures.some((signature) => verify(digest, message, key, signature));
  });
}

/** The payload and the signatures, neither of them checked. */
function unpack(text: string): Envelope {
  let envelope: Envelope & { payloadType: unknown };
  try {
    // Nobody has vouched for these bytes yet, and a long list would take many times its size in memory.
    if (text.split(/[,[{]/, MAX_VALUES + 1).length > MAX_VALUES) throw new RangeError();
    const { payloadType, payload, signatures } = JSON.parse(text);
    envelope = {
      payloadType,
      payload: decode(payload),
      signatures: signatures.map(({ sig }: { sig: string }) => decode(sig)),
    };
  } catch {
    throw new ManifestError("this is not a whole DSSE envelope", "use an <env>.manifest.json exactly as it was built");
  }
  if (envelope.payloadType !== PAYLOAD_TYPE)
    throw new ManifestError(`the envelope's payload type is not ${PAYLOAD_TYPE}`);
  if (envelope.signatures.length > MAX_SIGNATURES) {
    throw new ManifestError(`the envelope has more than ${MAX_SIGNATURES} signatures`);
  }
  return envelope;
}

/** DSSE allows both base64 alphabets, and so does Node. */
function decode(text: unknown): Buffer {
  if (typeof text !== "string" || /[^\w+/=-]/.test(text)) throw new TypeError();
  return Buffer.from(text, "base64");
}
