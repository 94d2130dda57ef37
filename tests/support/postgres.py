"""A real PostgreSQL for tests. Import the fixture: `from postgres import postgres_url  # noqa: F401`."""

import atexit
import os
import shutil
import subprocess
import tempfile
import uuid
from functools import cache
from pathlib import Path

import pytest

SETTINGS = "-c listen_addresses= -c fsync=off -c shared_buffers=16MB -c jit=off -c timezone=UTC"


def _binaries():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda folder: float(folder.parent.name))
    initdb = shutil.which("initdb") or shutil.which("initdb", path=os.pathsep.join(map(str, reversed(debian))))
    return Path(initdb or pytest.skip("PostgreSQL's initdb is not installed")).resolve().parent


@cache
def _socket_folder():
    """Start this process's server. It listens on a socket in a private folder, so it needs no port."""
    binaries = _binaries()
    folder = Path(tempfile.mkdtemp(prefix="pg-", dir="/tmp"))  # A socket's path must be short.
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    if user:
        shutil.chown(folder, user)

    def run(program, *args):
        command = [binaries / program, "--pgdata", folder / "data", *args]
        done = subprocess.run(command, user=user, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
    run("pg_ctl", "start", "--log", folder / "log", "--options", f"-k {folder} {SETTINGS}")
    atexit.register(run, "pg_ctl", "stop", "--mode=immediate")
    return folder


def new_database():
    """The URL of an empty database, as its superuser. Append `&user=NAME` to connect as another role."""
    psycopg = pytest.importorskip("psycopg")
    name, query = f"test_{uuid.uuid4().hex}", f"host={_socket_folder()}"
    with psycopg.connect(f"postgresql://postgres@/postgres?{query}", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"postgresql://postgres@/{name}?{query}"


@pytest.fixture
def postgres_url():
    return new_database()
