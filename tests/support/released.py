"""A team's setup: a bare remote, a release key, and clones of it."""

from support import Repo, binding, operation, payload_of, run, tool

FILE = "tools/a.yaml"
BROKEN = tool(operations=[operation(required=["q"])])


class Team:
    """`main` is a clone whose first commit is pushed. Nothing is released yet."""

    def __init__(self, folder):
        self.folder, self.remote, self.clones = folder, folder / "remote.git", 0
        self.main = Repo(folder / "main")
        self.main.git("init", "--quiet", "--bare", "--initial-branch=main", self.remote)
        self.main.git("remote", "add", "origin", f"file://{self.remote}")
        (self.main.path / ".gitignore").write_text("dist/\n")
        self.key = self.new_key("release")
        self.push({FILE: tool(), "bindings/acme/a.yaml": binding()})

    def new_key(self, name):
        run("keygen", "--out", self.folder / name)
        self.main.write({f"keys/{name}.pub": (self.folder / f"{name}.pub").read_bytes()})
        return self.folder / f"{name}.pem"

    def push(self, files):
        commit = self.main.commit(files)
        self.main.git("push", "--quiet", "origin", "main")
        return commit

    def clone(self, *options):
        self.clones += 1
        self.main.git("clone", "--quiet", *options, f"file://{self.remote}", self.folder / f"clone{self.clones}")
        return Repo(self.folder / f"clone{self.clones}")

    def attempt(self, *args, repo=None, key=None, now="2026-01-10"):
        repo = repo or self.main
        return repo.run("publish", "--key", key or self.key, "--out", repo.dist, "--now", now, *args)

    def publish(self, *args, repo=None, env="prod", **options):
        result = self.attempt(*args, repo=repo, **options)
        assert result.exit_code == 0, result.output
        return payload_of((repo or self.main).dist / f"{env}.manifest.json")

    def halt(self, *args, repo=None, key=None, now="2026-01-11"):
        """Run `halt`, or with --lift end one, and return the result."""
        repo = repo or self.main
        reason = [] if "--lift" in args else ["--reason", "It leaks orders."]
        return repo.run("halt", *reason, *args, "--key", key or self.key, "--out", repo.dist, "--now", now)

    def manifest(self, env="prod", repo=None):
        return (repo or self.main).dist / f"{env}.manifest.json"

    def releases(self):
        return int(self.main.git("--git-dir", self.remote, "rev-list", "--count", "registry-releases"))
