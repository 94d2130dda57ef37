"""Measures `export html` for many organisations: the site's size, the CPU time, and how long Chromium takes to load it.

python benchmarks/catalog.py [ORGANISATIONS] [grants|bindings]
"""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import organisations
from playwright.sync_api import sync_playwright

REGISTRIES = {"grants": organisations.with_grants, "bindings": organisations.with_own_bindings}
EXPORT = ("export", "html", "--manifest", "dist/prod.manifest.json", "--key", "dist/dev-key.pub", "--out", "site")
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


def cpu_seconds(folder, *args):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "registry_compiler", *args], cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def load_time(page, address):
    page.goto(address)
    return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")


def main(orgs="20000", kind="grants"):
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = REGISTRIES[kind](Path(name), int(orgs)).parent
        cpu_seconds(folder, "build")
        seconds, site = cpu_seconds(folder, *EXPORT), folder / "site"
        size = sum(path.stat().st_size for path in site.rglob("*.*"))
        pages = sorted(site.rglob("*.html"), key=lambda path: path.stat().st_size)
        print(
            f"{int(orgs):,} organisations with {kind}: {len(pages)} pages, {size / 1e6:.1f} MB, {seconds:.1f} s of CPU"
        )
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        for path in ("index.html", f"orgs.html?q=org{int(orgs) - 1}", pages[-1].relative_to(site)):
            print(f"  {path}: {median(load_time(page, f'{site.as_uri()}/{path}') for _ in range(3)):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
