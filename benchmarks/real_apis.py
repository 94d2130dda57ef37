"""How faithfully the corpus's OpenAPI documents import, and whether each model API would take every tool in the corpus.

Run it with CORPUS_DIR set. It calls a server on loopback, and no model API. `-v` prints each failure.
"""

import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.model_apis import TARGETS
from support.openapi_audit import audit
from support.publisher import Publisher, binding_row, op, tool_row

DOCUMENTS = ("petstore.yaml", "parameter-styles.json", "twilio-api-v2010.yaml", "openai.json")
CALLS_EACH = 5


def mcp_offers(corpus, folder):
    """Every version of every tool that the corpus's MCP servers have listed."""
    tools = [
        tool for path in sorted(corpus.glob("servers/*/*.json")) for tool in json.loads(path.read_bytes())["tools"]
    ]
    for line in (corpus / "github-mcp-server.history.jsonl").read_text(encoding="utf-8").splitlines():
        tools += json.loads(line)["changed"].values()
    operations = [
        op(f"t{number}", "WRITE", input_schema=tool.get("inputSchema") or {}, output_schema=tool.get("outputSchema"))
        for number, tool in enumerate(tools)
    ]
    return (
        Publisher(folder)
        .publish([tool_row(operations=operations)], [binding_row(access="write")])
        .load()
        .tools_for("acme")
    )


def report_lists(offers):
    for target, (write, check) in TARGETS.items():
        counts = Counter()
        for offer in offers:
            entry = write(offer)
            try:
                check(entry)
                counts["pass"] += 1
            except Exception as error:
                print(f"  {target} refuses {offer.name}: {error!r}"[:300])
            counts["strict"] += entry.get("function", entry).get("strict", False)
        strict = f", {counts['strict']} of them in strict mode" if "--strict" in target else ""
        print(f"{target}: {counts['pass']} of {len(offers)} tools keep its rules{strict}")


def main():
    corpus = Path(os.environ["CORPUS_DIR"])
    with tempfile.TemporaryDirectory() as scratch:
        offers = mcp_offers(corpus, Path(scratch))
        for name in DOCUMENTS:
            found = audit(corpus / "openapi" / name, Path(scratch, name), CALLS_EACH)
            offers += found.offers
            print(f"{name}: {dict(found.counts)}, {len(found.refused)} refused, {len(found.withheld)} withheld")
            for failure in (*found.refused, *found.withheld) if "-v" in sys.argv else ():
                print(" ", failure)
        report_lists(offers)


if __name__ == "__main__":
    main()
