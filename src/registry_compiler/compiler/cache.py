"""A cache of JSON values in the repository's git folder, where no commit can plant one.

Any failure is a miss: each value is stored behind its own hash, and moved into place whole.
"""

import hashlib
import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import registry_compiler
from registry_compiler.files import write_atomically

KEPT = 12


@cache
def _compiler() -> str:
    """Installs from git share a version number, so the source files tell them apart."""
    package = Path(registry_compiler.__file__).parent
    folders = ("changes", "changes/schemas", "compiler", "git", "ledger", "model", "source", "rules", ".")
    stats = sorted((path.name, path.stat()) for folder in folders for path in (package / folder).glob("*.py"))
    return repr([registry_compiler.__version__, *((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)])


class Cache:
    """With no folder, nothing is stored or found."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._salt = hashlib.sha256(_compiler().encode()).hexdigest() if folder else ""

    def _name(self, key: tuple[object, ...]) -> str:
        return hashlib.sha256(repr((self._salt, key)).encode()).hexdigest()

    def get(self, *key: object) -> Any:
        with suppress(OSError):
            if self.folder:
                digest, _, body = (self.folder / self._name(key)).read_bytes().partition(b"\n")
                if digest == self._digest(key, body):
                    return json.loads(body)
        return None

    def put(self, value: Any, *key: object) -> None:
        with suppress(OSError):
            if self.folder:
                body = json.dumps(value).encode()
                write_atomically({self.folder / self._name(key): self._digest(key, body) + b"\n" + body}, durable=False)
                for path in sorted(self.folder.iterdir(), key=lambda path: -path.stat().st_mtime_ns)[KEPT:]:
                    path.unlink()

    def _digest(self, key: tuple[object, ...], body: bytes) -> bytes:
        return hashlib.sha256(self._name(key).encode() + body).hexdigest().encode()
