"""Private keys: from files, from variables, and the development key."""

import os
import re
from contextlib import suppress
from pathlib import Path

from registry_compiler import signing
from registry_compiler.diagnostics import RegistryError
from registry_compiler.files import write_atomically
from registry_compiler.source.reader import decode

_PEM_BLOCK = re.compile(r"-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----", re.DOTALL)


def read_keys(source: str) -> list[signing.PrivateKey]:
    """`source` is a path, or `env:NAME`. Either may hold several keys, as during a rotation."""
    if "-----" in source or "\n" in source:
        raise RegistryError(
            "--key was given a key itself", "pass a path, or env:NAME for a variable that holds the key"
        )
    if source.startswith("env:"):
        text = os.environ.get(source[4:], "").replace("\\n", "\n")
        if not text.strip():
            raise RegistryError("the variable that --key names is empty", "set it to the text of the .pem file")
    else:
        text = decode(Path(source).read_bytes())
    return [signing.private_key(pem.encode(), source) for pem in _PEM_BLOCK.findall(text) or [""]]


def generate(stem: Path) -> tuple[Path, Path]:
    """Write STEM.pem and STEM.pub. A key is never overwritten."""
    private, public = (stem.with_name(stem.name + suffix) for suffix in (".pem", ".pub"))
    for path in (private, public):
        if path.exists():
            raise RegistryError(f"{path} exists", "choose another --out, or move that key away")
    public.write_bytes(signing.public_pem(_create(private).public_key()))
    return private, public


def development_key(registry: Path) -> signing.PrivateKey:
    """Made on first use, in a folder that ignores itself."""
    path = registry / ".dev-key" / "dev-key.pem"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")
        with suppress(FileExistsError):
            return _create(path)
    return signing.private_key(path.read_bytes(), str(path))


def _create(path: Path) -> signing.PrivateKey:
    """Linking makes the file appear whole, and fails if another process was first."""
    key, staged = signing.PrivateKey.generate(), path.with_name(f".{path.name}.{os.getpid()}")
    write_atomically({staged: signing.private_pem(key)}, mode=0o600)
    try:
        path.hardlink_to(staged)
    finally:
        staged.unlink()
    return key
