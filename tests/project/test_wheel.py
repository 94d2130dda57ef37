"""The built wheel works outside the checkout."""

import subprocess
import sys

from support import ROOT, need

EMBEDDED = """
from registry_compiler.runtime import Registry
registry = Registry.load("dist/prod.manifest.json", keys=["dist/dev-key.pub"], environment="prod")
print(registry.authorize(org="example-org", tool="orders-api", operation="search", arguments={}).code)
"""


def test_init_build_plan_export_and_the_runtime_work_from_a_wheel(tmp_path, repo):
    def call(*command):
        return subprocess.check_output(command, cwd=repo.path, text=True)

    uv, programs = need(ROOT / ".tools/uv/bin/uv"), tmp_path / "venv" / "bin"
    call(uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
    call(uv, "venv", "--quiet", "--python", sys.executable, programs.parent)
    locked = call(uv, "export", "--quiet", "--frozen", "--no-emit-project", "--no-hashes", "--project", ROOT)
    (tmp_path / "locked.txt").write_text(locked)
    call(
        uv,
        "pip",
        "install",
        "--quiet",
        "--python",
        programs.parent,
        "-c",
        tmp_path / "locked.txt",
        *tmp_path.glob("*.whl"),
    )
    program = programs / "registry-compiler"
    call(program, "init")
    repo.commit()
    assert "wrote dist/prod.manifest.json" in call(program, "build")
    assert "no changes" in call(program, "plan", "--format", "markdown")
    call(
        program, "export", "html", "--manifest", "dist/prod.manifest.json", "--key", "dist/dev-key.pub", "--out", "site"
    )
    assert "orders-api" in (repo.path / "site" / "index.html").read_text(encoding="utf-8")
    assert call(programs / "python", "-c", EMBEDDED) == "ALLOWED\n"
