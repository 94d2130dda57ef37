"""Writing files so that a reader never sees half of one."""

import os
from collections.abc import Mapping
from pathlib import Path


def write_atomically(contents: Mapping[Path, bytes], mode: int = 0o666, *, durable: bool = True) -> None:
    """Write every file in full beside its place, and only then move each one in. `durable` waits for the disk."""
    staged = {path: path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp") for path in contents}
    try:
        for path, temporary in staged.items():
            if path.is_dir():
                raise IsADirectoryError(21, "Is a directory", str(path))
            path.parent.mkdir(parents=True, exist_ok=True)
            with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(contents[path])
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
        for path, temporary in staged.items():
            temporary.replace(path)
    finally:
        for temporary in staged.values():
            if temporary.exists():
                temporary.unlink()
