import subprocess

import pytest

from support import need
from support.gateway_fixtures import anyio_backend, api, site  # noqa: F401
from support.vectors.comparison import PACKAGE


@pytest.fixture(autouse=True, scope="session")
def built_package():
    version = subprocess.check_output([need("node"), "--print", "process.versions.node"], text=True).strip()
    if int(version.partition(".")[0]) < 20:
        pytest.skip(f"the TypeScript runtime needs Node 20 or later, and this is {version}")
    need("npm")
    if not (PACKAGE / "build" / "test").is_dir():
        pytest.skip("the TypeScript runtime is not built; run make typescript")
