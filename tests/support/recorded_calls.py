"""Records as the gateway's audit log holds them, and files of them."""

import json


def record(operation="list", arguments=None, org="acme", **fields):
    """A call of `payments` that ran. It has `arguments` only if they are given."""
    usual = {"environment": "prod", "org": org, "tool": "payments", "operation": operation, "code": "OK"}
    return usual | ({} if arguments is None else {"arguments": arguments}) | fields


def as_lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def calls_file(repo, records):
    path = repo.path.parent / "calls.jsonl"
    path.write_text(as_lines(records))
    return path
