"""A cache of plain data in the repository's git folder, where no commit can plant one.

Any failure is a miss: each value is stored with a checksum, and moved into place whole.
"""

import hashlib
import marshal
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cryptography
import pydantic
import yaml

import registry_compiler
from registry_compiler.runtime.files import write_atomically

KEPT = 12
_CHECKSUM_BYTES = 4


@cache
def _compiler() -> str:
    """What tells one compiler from another. Installs from git share a version number, so the source files count."""
    # What these parse, accept and write decides what the cache holds.
    libraries = cryptography.__version__, version("jsonschema-rs"), pydantic.VERSION, yaml.__version__
    sources = sorted(_source_files(str(Path(registry_compiler.__file__).parent)))
    return repr([registry_compiler.__version__, sys.version, libraries, sources])


def _source_files(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _source_files(entry.path)


class Cache:
    """Values are of Python's built-in types. With no folder, nothing is stored or found."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._salt = hashlib.sha256(_compiler().encode()).hexdigest() if folder else ""

    def get(self, *key: object) -> Any:
        if self.folder is not None:
            with suppress(OSError):
                stored = memoryview((self.folder / self._name(key)).read_bytes())
                data = stored[_CHECKSUM_BYTES:]
                if data and stored[:_CHECKSUM_BYTES] == _checksum(data):
                    return marshal.loads(data)
        return None

    def put(self, value: Any, *key: object) -> None:
        if self.folder is None:
            return
        data = marshal.dumps(value)
        with suppress(OSError):
            write_atomically({self.folder / self._name(key): _checksum(data) + data}, durable=False)
            for path in sorted(self.folder.iterdir(), key=lambda path: -path.stat().st_mtime_ns)[KEPT:]:
                path.unlink()

    def _name(self, key: tuple[object, ...]) -> str:
        return hashlib.sha256(repr((self._salt, key)).encode()).hexdigest()


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)
