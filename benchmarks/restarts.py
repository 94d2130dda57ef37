"""Restart two replicas on PostgreSQL in turn under 1,000 writes, and check that none is lost or runs twice.

It needs the development environment and PostgreSQL's initdb. The tests run a small version of it.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.gateways import Site
from support.restarts import Trial
from support.upstreams import running_api

WRITES, RESTARTS, DRAIN_SECONDS = 1000, 10, 1

if __name__ == "__main__":
    with TemporaryDirectory() as folder, running_api() as api:
        trial = Trial(Site(Path(folder), api.url), api, DRAIN_SECONDS)
        anyio.run(trial.run, WRITES, RESTARTS)
        trial.check()
    print(f"{len(trial.answers)} writes ran once each, were answered, and are on record")
    for name, count in sorted(trial.seen.items()):
        print(f"  {name}: {count}")
