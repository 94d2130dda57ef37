"""What many tests share: the command line, real git repositories, and small registries."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from registry_compiler.cli import main

ROOT = Path(__file__).parents[2]
PROGRAM = str(Path(sys.executable).with_name("registry-compiler"))


def run(*args, **options):
    """Run the command line in this process. The result has exit_code, stdout, stderr and output."""
    return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False, **options)


def need(program):
    """The path of a program that a user may lack. The test is skipped without it."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def corpus(name):
    """A path in the corpus of third-party data, which is not part of this repository."""
    folder = os.environ.get("CORPUS_DIR") or pytest.skip("CORPUS_DIR is not set")
    return Path(folder, name)


def payload_of(manifest):
    return json.loads(base64.b64decode(json.loads(Path(manifest).read_bytes())["payload"]))


def operation(name="search", properties=None, required=(), **fields):
    schema = {"type": "object", "properties": {"q": {"type": "string"}} if properties is None else properties}
    return {"name": name, "input_schema": schema | ({"required": list(required)} if required else {})} | fields


def tool(name="orders-api", **fields):
    """A valid tool. A field given as None is left out."""
    defaults = {
        "technical_name": name,
        "visible_name": name.title(),
        "type": "http_api",
        "transport": "api",
        "endpoint": "https://api.example.com/v1",
        "environment": "prod",
        "risk_level": "READ_ONLY",
        "timeout_ms": 5000,
        "operations": [operation()],
    }
    return {key: value for key, value in (defaults | fields).items() if value is not None}


def binding(slug="orders_api", access="read", **fields):
    return {"toolSlug": slug, "kind": "bespoke", "accessClass": access} | fields


class Repo:
    """A real git repository with a registry in `registry/`."""

    def __init__(self, path, *init_options):
        self.path = Path(path)
        self.registry = self.path / "registry"
        self.dist = self.path / "dist"
        if not (self.path / ".git").exists():
            self.registry.mkdir(parents=True, exist_ok=True)
            self.git("init", "--quiet", "--initial-branch=main", *init_options)

    def git(self, *args, date=None):
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{date}T00:00:00Z") if date else {}
        command = ["git", "-C", self.path, *args]
        return subprocess.run(
            command, env=os.environ | dates, check=True, capture_output=True, text=True
        ).stdout.strip()

    def write(self, files):
        """Write files below the registry. Data becomes YAML, and None deletes."""
        for name, content in files.items():
            path = self.registry / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                text = (
                    content
                    if isinstance(content, str)
                    else yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False)
                )
                path.write_text(text, encoding="utf-8")
        return self

    def commit(self, files=None, date="2026-01-01", message="Change the registry"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message, date=date)
        return self.git("rev-parse", "HEAD")

    def run(self, command, *args):
        return run(command, "--registry", self.registry, *args)

    def build(self, *args, now=None, env="prod"):
        """Build into `dist/` and return the payload. With no --key, `dist/dev-key.pub` verifies the manifests."""
        result = self.run("build", "--out", self.dist, *(["--now", now] if now else []), *args)
        assert result.exit_code == 0, result.output
        return payload_of(self.dist / f"{env}.manifest.json")
