"""DSSE envelopes with Ed25519 signatures, and the PEM keys that make and check them."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey as PrivateKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey as PublicKey

from registry_compiler.diagnostics import ManifestError, RegistryError

__all__ = ["PrivateKey", "PublicKey"]

PAYLOAD_TYPE = "application/vnd.registry-compiler.manifest+json"
MAX_SIGNATURES = 16
MAX_ENVELOPE_BYTES = 256 * 2**20
_MAX_ENVELOPE_VALUES = 1000

_NEW_KEY = "make a pair with `registry-compiler keygen --out PATH`"


def _one_pem(pem: bytes, name: str) -> bytes:
    """As ASCII: PowerShell's `>` writes UTF-16."""
    pem = pem.decode(json.detect_encoding(pem), errors="replace").encode("ascii", errors="ignore")
    if pem.count(b"-----BEGIN") > 1:
        raise RegistryError(f"{name} holds more than one key", "give each key a file of its own")
    return pem


def private_key(pem: bytes, name: str) -> PrivateKey:
    """`name` says where the key came from, for errors."""
    pem = _one_pem(pem, name)
    if b"PUBLIC KEY" in pem:
        raise RegistryError(f"{name} is a public key", "sign with the private one, the .pem file")
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise RegistryError(f"{name} is not an unencrypted PEM private key", _NEW_KEY) from None
    if not isinstance(key, PrivateKey):
        raise RegistryError(f"{name} is not an Ed25519 key", _NEW_KEY)
    return key


def public_key(pem: bytes, name: str) -> PublicKey:
    """`name` says where the key came from, for errors."""
    pem = _one_pem(pem, name)
    if b"PRIVATE KEY" in pem:
        raise RegistryError(f"{name} is a private key", "use the public one, the .pub file, and keep this one secret")
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        raise RegistryError(f"{name} is not a PEM public key", _NEW_KEY) from None
    if not isinstance(key, PublicKey):
        raise RegistryError(f"{name} is not an Ed25519 key", _NEW_KEY)
    return key


def private_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def public_pem(key: PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def key_id(key: PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding, which binds the type to the payload."""
    return b"DSSEv1 %d %s %d %s" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def sign(payload: bytes, keys: Iterable[PrivateKey]) -> bytes:
    """The envelope. Its bytes do not depend on the order of `keys`."""
    message = _signed_bytes(payload)
    by_id = {key_id(key.public_key()): key for key in keys}
    if len(by_id) > MAX_SIGNATURES:
        raise RegistryError(f"a manifest takes at most {MAX_SIGNATURES} signatures", "pass fewer keys")
    signatures = [{"keyid": id, "sig": base64.b64encode(by_id[id].sign(message)).decode()} for id in sorted(by_id)]
    # Base64 needs no escaping, and a JSON encoder would spend its time looking for some.
    parts = (PAYLOAD_TYPE.encode(), json.dumps(signatures).encode(), base64.b64encode(payload))
    return b'{"payloadType": "%s", "signatures": %s, "payload": "%s"}\n' % parts


def check_size(size: int) -> None:
    if size > MAX_ENVELOPE_BYTES:
        raise ManifestError(
            f"the manifest is larger than {MAX_ENVELOPE_BYTES >> 20} MiB", "check that it is a manifest"
        )


def verify(envelope: bytes, keys: Sequence[PublicKey]) -> bytes:
    """The payload, if one of `keys` signed it. `keyid` is only a hint, so every pair is tried."""
    check_size(len(envelope))
    try:
        # Nobody has vouched for these bytes yet, and a long list would take many times its size in memory.
        if envelope.count(b",") > _MAX_ENVELOPE_VALUES:
            raise ValueError
        fields = json.loads(envelope)
        payload_type, payload = fields["payloadType"], _decode(fields["payload"])
        signatures = [_decode(signature["sig"]) for signature in fields["signatures"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ManifestError(
            "this is not a whole DSSE envelope", "use an <env>.manifest.json exactly as it was built"
        ) from None
    if payload_type != PAYLOAD_TYPE:
        raise ManifestError(f"the envelope's payload type is not {PAYLOAD_TYPE}")
    if len(signatures) > MAX_SIGNATURES:
        raise ManifestError(f"the envelope has more than {MAX_SIGNATURES} signatures")
    message = _signed_bytes(payload)
    for key in keys:
        for signature in signatures:
            try:
                key.verify(signature, message)
            except InvalidSignature:
                continue
            return payload
    raise ManifestError(
        "no trusted key signed this manifest, or it was changed after signing",
        "check that the public key belongs to the key that built it",
    )


def _decode(text: str) -> bytes:
    """DSSE allows both base64 alphabets."""
    return base64.b64decode(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4), validate=True)
