"""How often `find_value` is undecided, and how long it takes, on real input schemas with conditions on arguments.

    python benchmarks/find_value.py CORPUS_DIR [--seed 1]

Each argument of each distinct schema gets five questions. Each takes two random conditions (`const`, `enum`, `maximum`
or `pattern`, or the negation of one), and asks for a valid call that meets the first and fails the second.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from pathlib import Path

from schema_changes import lines, standalone

from registry_compiler.analysis.json_schema import compiles
from registry_compiler.analysis.solver import Unproved, find_value

PATTERNS = ["^acme", "^org:acme [a-z ]*$", r"^[\w.-]+/[\w.-]+$", r"\.md$", "^(main|release/.+)$", r"^\d{4}-\d{2}"]


def tool_schemas(corpus):
    tools = [
        tool for commit in lines(corpus / "github-mcp-server.history.jsonl") for tool in commit["changed"].values()
    ]
    for path in sorted(corpus.glob("servers/*/*.json")):
        tools += json.loads(path.read_bytes())["tools"]
    return list({json.dumps(tool["inputSchema"], sort_keys=True): tool["inputSchema"] for tool in tools}.values())


def request_schemas(corpus):
    components = json.loads((corpus / "openapi/openai.json").read_bytes())["components"]["schemas"]
    for name in components:
        if name.endswith("Request"):
            definitions = standalone(name, components)["$defs"]
            yield definitions[name] | {"$defs": definitions}


def random_condition(name, declared, chance):
    values = declared.get("enum") or ["acme", "main", 1, 500, True]
    schema = chance.choice(
        [
            {"const": chance.choice(values)},
            {"enum": chance.sample(values, min(2, len(values)))},
            {"maximum": chance.choice([0, 50, 500, 900])},
            {"pattern": chance.choice(PATTERNS)},
        ]
    )
    return {"required": [name], "properties": {name: {"not": schema} if chance.random() < 0.3 else schema}}


def report(title, schemas, chance):
    answers, reasons, times = Counter(), Counter(), []
    schemas = list(filter(compiles, schemas))
    for schema in schemas:
        for name, declared in list(schema.get("properties", {}).items()) * 5:
            met, failed = (random_condition(name, declared if isinstance(declared, dict) else {}, chance) for _ in "12")
            start = time.process_time()
            answer = find_value([schema, met], [failed])
            times.append((time.process_time() - start) * 1000)
            answers[type(answer).__name__] += 1
            if isinstance(answer, Unproved):
                reasons[answer.reason] += 1
    cells = [title, len(schemas), len(times), answers["Witness"], answers["NoneType"], answers["Unproved"]]
    print("|", " | ".join(map(str, cells)), f"| {statistics.median(times):.2f} | {max(times):.0f} |")
    for reason, count in reasons.most_common():
        print(f"  {count}: {reason}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    print("| set | schemas | questions | witnesses | proofs | undecided | median ms | slowest ms |")
    print("|---" * 8 + "|")
    report("MCP tools", tool_schemas(options.corpus), chance)
    report("OpenAI requests", request_schemas(options.corpus), chance)


if __name__ == "__main__":
    main()
