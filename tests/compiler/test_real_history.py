"""The history of GitHub's MCP server, replayed as dated commits with one file a tool."""

import json
from collections import Counter

from support import corpus, tool


def lines(name):
    return [json.loads(line) for line in corpus(name).read_text(encoding="utf-8").splitlines()]


def replay(repo):
    for step in lines("github-mcp-server.history.jsonl"):
        files = {f"tools/{name}.json": None for name in step["removed"]}
        for name, upstream in step["changed"].items():
            described = {"name": "call", "description": upstream.get("description", "")}
            operations = [described | {"input_schema": upstream["inputSchema"]}]
            files[f"tools/{name}.json"] = json.dumps(tool(name, risk_level="WRITE", operations=operations))
        repo.commit(files, step["date"][:10])


def test_every_tool_that_is_known_to_have_broken_has_a_later_major(repo):
    replay(repo)
    majors = Counter(row["technical_name"] for row in repo.build(now="2027-01-01")["tools"])
    labelled = [case for case in lines("schema-changes.real.jsonl") if case["id"].startswith("gh-")]
    breaks = Counter(case["tool"] for case in labelled if case["verdict"] == "breaking")
    assert breaks
    assert {name: majors[name] for name, count in breaks.items() if majors[name] <= count} == {}
