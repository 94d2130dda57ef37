"""Generates registries of a given size, as real git repositories. The same arguments give the same files."""

import subprocess
from pathlib import Path

WORDS = ("order", "invoice", "customer", "shipment", "refund", "product", "ticket", "report", "account", "region")
ORGS = 50


def word(number):
    return WORDS[number % len(WORDS)]


def tool_text(number, environments=("prod",), revision=0):
    """About 5 KB: five operations, each with an input and an output schema that no other tool has.

    Each revision edits one operation. Most reword it, one in four adds an input, and one in forty breaks it.
    """
    lines = [
        f"technical_name: tool-{number}",
        f"visible_name: Tool {number}",
        f"description: Works with the {word(number)} records of service {number}.",
        "type: http_api",
        "transport: api",
        f"endpoint: https://service-{number}.example.com/v1",
        f"environment: [{', '.join(environments)}]",
        "risk_level: READ_ONLY",
        "timeout_ms: 5000",
        "required_scopes: [records.read]",
        "retry_policy: {max_attempts: 3, backoff: exponential, jitter: true}",
        "audit_policy: {level: basic, include_args: true, retention_days: 90}",
        "network_restrictions:",
        "  egress_allowlist: ['*.example.com']",
        "operations:",
    ]
    for index in range(5):
        noun, edits = word(number + index), revision if index == 0 else 0
        added = [
            f"        filter_{extra}: {{type: string}}"
            for extra in range((edits + number % 4) // 4 % 10 if edits else 0)
        ]
        lines += [
            f"  - name: find_{index}",
            f"    description: Find each {noun} that matches the filters, newest first (wording {edits}).",
            "    input_schema:",
            "      type: object",
            "      properties:",
            "        query:",
            "          type: string",
            f"          description: Text to look for in a {noun} of service {number}, view {index}.",
            f"          maxLength: {200 - (edits + number % 40) // 40 if edits else 200}",
            "        region:",
            "          enum: [eu, us, apac]",
            "        limit:",
            "          type: integer",
            "          minimum: 1",
            "          maximum: 100",
            "        tags:",
            "          type: array",
            "          items:",
            "            type: string",
            *added,
            "      required: [query]",
            "      additionalProperties: false",
            "    output_schema:",
            "      type: object",
            "      properties:",
            "        total:",
            "          type: integer",
            f"          description: How many matched in service {number}, view {index}.",
            "        items:",
            "          type: array",
            "          items:",
            "            type: object",
            "            properties:",
            "              id: {type: string}",
            "              name: {type: string}",
            "      required: [total, items]",
        ]
    return "\n".join(lines) + "\n"


def registry_files(tools, bindings, environments):
    files = {"registry.yaml": f"environments: [{', '.join(environments)}]\n"}
    files |= {f"tools/tool-{number}.yaml": tool_text(number, environments) for number in range(tools)}
    for number in range(bindings):
        slug, org = f"tool_{number % tools}", f"org{(number // tools) * ORGS // 5 + number % (ORGS // 5)}"
        files[f"bindings/{org}/{slug}.yaml"] = (
            f"toolSlug: {slug}\nkind: bespoke\naccessClass: read\n"
            "constraints:\n  allowedOps: [find_0, find_1]\n  rateLimitPerHour: 10000\n"
        )
    return files


def make_repository(path, tools=1000, bindings=0, environments=("prod",), commits=1):
    """The first commit holds every file, and each later one edits one tool. Returns the registry's folder."""
    steps = [registry_files(tools, bindings, environments)]
    steps += [
        {f"tools/tool-{step % tools}.yaml": tool_text(step % tools, environments, step // tools + 1)}
        for step in range(commits - 1)
    ]
    return commit_all(path, steps)


def commit_all(path, steps):
    """A repository with one commit for each map of files, ten minutes apart. Returns the registry's folder."""
    stream = []
    for index, files in enumerate(steps):
        stream.append(
            f"commit refs/heads/main\ncommitter Bench <bench@example.com> {1_700_000_000 + index * 600} +0000\ndata 0\n"
        )
        stream += [f"M 100644 inline registry/{name}\ndata {len(text)}\n{text}\n" for name, text in files.items()]
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", path], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input="".join(stream).encode(), check=True)
    subprocess.run(["git", "checkout", "--quiet", "--force", "main"], cwd=path, check=True)
    return Path(path, "registry")
