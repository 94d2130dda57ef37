"""A wheel and a git URL, each installed outside the checkout, run the tutorial."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT, Repo, need
from support.pages import follow, shell


def uv(*args):
    return subprocess.check_output([need(ROOT / ".tools/uv/bin/uv"), "--quiet", *args], text=True)


def as_wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl")).as_uri()


def as_git_url(folder):
    """A repository of its own, so that uncommitted changes are tested too."""
    clone = Repo(folder / "compiler")
    shutil.copytree(ROOT / "src", clone.path / "src")
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, clone.path)
    return f"git+{clone.path.as_uri()}@{clone.commit()}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The `bin` of a new virtual environment. The tests share it, so that its libraries are compiled only once."""
    venv = tmp_path_factory.mktemp("venv")
    uv("venv", "--python", sys.executable, venv)
    return venv / "bin"


def install(url, programs, folder):
    locked = folder / "locked.txt"
    locked.write_text(uv("export", "--frozen", "--no-emit-project", "--no-hashes", "--project", ROOT))
    afresh = "--reinstall-package=registry-compiler"
    uv("pip", "install", "--python", programs.parent, afresh, "--constraint", locked, f"registry-compiler @ {url}")


@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_an_install_outside_the_checkout_runs_the_tutorial(packaged, programs, tmp_path):
    need("mcp-server-git")
    url, project = packaged(tmp_path), tmp_path / "agent-tools"
    install(url, programs, tmp_path)
    project.mkdir()

    def printed(command):
        return shell(command, project, programs=programs)

    hint = printed("""python -c 'from registry_compiler import diagnostics as d; print(d.install_command("otel"))'""")
    assert hint == f"pip install 'registry-compiler[otel] @ {url}'\n"
    follow("docs/tutorial.md", project, programs=programs)

    # Templates and styles are data files, which a package can lack while all of its code works.
    assert "no changes" in printed("registry-compiler plan --format markdown")
    printed(
        "registry-compiler export html --manifest dist/prod.manifest.json --key registry/keys/release.pub --out site"
    )
    assert "git_status" in (project / "site" / "index.html").read_text(encoding="utf-8")
