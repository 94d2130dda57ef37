"""The fixtures of the executor's and the gateway's tests."""

import os

import pytest

from support.gateways import Site
from support.postgres import new_database
from support.upstreams import api  # noqa: F401


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def site(tmp_path, api, monkeypatch):  # noqa: F811
    for name in list(os.environ):
        if name.startswith("NANGO_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return Site(tmp_path, api.url)


@pytest.fixture(params=["sqlite", "postgresql"])
def either_store(request, site):
    if request.param == "postgresql":
        site.store = new_database()


@pytest.fixture(params=["auto", "legacy"])
def mode(request):
    """Both protocol generations."""
    return request.param
