"""The examples for agent frameworks, each with the framework's own test model."""

import ast
import json
import runpy

import pytest

from support import ROOT
from support.publisher import binding_row, op

pytestmark = pytest.mark.anyio
ORDER = {"type": "object", "properties": {"q": {"const": "A-100"}}, "required": ["q"]}
NAMES = ["orders_api__search", "orders_api__cancel"]


async def with_pydantic_ai(tools):
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    return json.loads((await Agent(TestModel(), tools=tools).run("Cancel A-100")).output)


async def with_openai_agents(tools):
    from agents import Agent, RunConfig, Runner
    from agents.testing import ScriptedModel, assistant_message, function_call

    steps = [[function_call(name, {"q": "A-100"}, call_id=name)] for name in NAMES]
    agent = Agent(name="support", model=ScriptedModel([*steps, [assistant_message("Done")]]), tools=tools)
    run = await Runner.run(agent, "Cancel A-100", run_config=RunConfig(tracing_disabled=True))
    return {item.raw_item["call_id"]: item.output for item in run.new_items if item.type == "tool_call_output_item"}


@pytest.mark.parametrize(("name", "agent"), [("pydantic_ai", with_pydantic_ai), ("openai_agents", with_openai_agents)])
async def test_a_read_and_an_approved_write_in_ten_lines(site, api, name, agent):
    example = ROOT / "examples" / f"{name}_tools.py"
    source = example.read_text(encoding="utf-8")
    glue = source.splitlines()[ast.parse(source).body[0].end_lineno :]
    assert sum(map(bool, glue)) <= 10
    assert "\n".join(glue).strip() in (ROOT / "docs/executor.md").read_text(encoding="utf-8")

    operations = [op(input_schema=ORDER, scope="read"), op("cancel", "WRITE", input_schema=ORDER)]
    site.publish([site.tool(operations=operations)], [binding_row(), binding_row(access="write")])
    async with site.executor() as executor:
        tools = runpy.run_path(str(example))["tools"](executor, "acme", "ann", {"read"})
        told = await agent(tools)
        assert told[NAMES[0]] == '{"ok": true}' and told[NAMES[1]].startswith("APPROVAL_REQUIRED")
        assert len(api.requests) == 1
        [request] = await executor.pending("acme")
        await executor.approve("acme", request.id, expert="dana")
        assert await agent(tools) == dict.fromkeys(NAMES, '{"ok": true}')
    assert [(record["caller"], record["decided_by"]) for record in site.audit("--operation=cancel", "--code=OK")] == [
        ("ann", "dana")
    ]
