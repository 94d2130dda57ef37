"""The package as format 1 released it, taken from this repository's history, to hold new code against.

It shares no code with the working tree: it is imported under another name, or run in another process.
"""

import atexit
import importlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

from support import ROOT

COMMIT = "e2556a1"


@cache
def _source():
    """A folder with the released `registry_compiler`, and a copy of it named `released_compiler`."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", f"{COMMIT}:src"], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the project lacks the commit {COMMIT}")
    folder = Path(tempfile.mkdtemp(prefix="released-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    renamed = shutil.copytree(folder / "registry_compiler", folder / "renamed" / "released_compiler")
    for path in renamed.rglob("*.py"):
        path.write_bytes(path.read_bytes().replace(b"registry_compiler", b"released_compiler"))
    return folder


def released(module):
    """A module of the released package, such as `runtime`."""
    folder = str(_source() / "renamed")
    if folder not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(f"released_compiler.{module}")


def released_environment():
    """The variables with which `python -m registry_compiler` is the released command line."""
    return os.environ | {"PYTHONPATH": str(_source())}


def run_released(*args, **options):
    """Run the released command line. The result has returncode, stdout and stderr."""
    command = [sys.executable, "-m", "registry_compiler", *map(str, args)]
    return subprocess.run(command, env=released_environment(), capture_output=True, text=True, **options)
