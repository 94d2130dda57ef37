"""Reading trusted keys, and reading a manifest once, as commands do."""

import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from registry_compiler import signing
from registry_compiler.diagnostics import ManifestError, RegistryError
from registry_compiler.model.manifest import Manifest
from registry_compiler.runtime import trust
from registry_compiler.runtime.fetching import ManifestLocation, Unavailable

_MAX_KEY_BYTES = 2**16

Location = str | os.PathLike[str]
Key = Location | bytes
"""The path of a PEM public key, or the PEM text itself."""


def read_keys(keys: Key | Iterable[Key]) -> list[signing.PublicKey]:
    given = [keys] if isinstance(keys, str | bytes | os.PathLike) else list(keys)
    if not given:
        raise Unavailable("no public key was given", "pass the .pub file of the key that signs the manifest")
    return [_read_key(key, number) for number, key in enumerate(given, 1)]


def _read_key(key: Key, number: int) -> signing.PublicKey:
    if isinstance(key, str) and "-----BEGIN" in key:
        key = key.encode(errors="replace")
    try:
        if isinstance(key, bytes):
            return signing.public_key(key, f"key {number}")
        with Path(key).open("rb") as file:
            return signing.public_key(file.read(_MAX_KEY_BYTES), os.fspath(key))
    except OSError as error:
        raise Unavailable(
            f"cannot read the key {error.filename}: {error.strerror}",
            "pass the .pub file of the key that signs the manifest; a development build writes dev-key.pub beside it",
        ) from None
    except RegistryError as error:
        raise Unavailable(str(error), error.fix) from None


def read_signed(source: Location, keys: Iterable[Key], *, environment: str | None = None) -> trust.Signed:
    """Verified and meant for `environment`. Its dates are not judged."""
    trusted = read_keys(keys)
    signed = trust.open_envelope(ManifestLocation(os.fspath(source)).fetch().envelope, trusted)
    trust.check_audience(signed.header, environment, None)
    return signed


def read_manifest(source: Location, keys: Iterable[Key], *, environment: str | None = None, now: datetime) -> Manifest:
    """Verified, fresh, and parsed in full: one row that cannot be read refuses it."""
    signed = read_signed(source, keys, environment=environment)
    trust.check_fresh(signed.header, now)
    try:
        return Manifest.model_validate(signed.data)
    except ValidationError as error:
        raise ManifestError(f"the manifest cannot be read: {trust.first_problem(error)}", trust.UPGRADE) from None
