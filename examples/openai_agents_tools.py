"""An organisation's tools for openai-agents: `Agent(name="a", tools=tools(executor, "acme", "ann", scopes))`."""

from agents import FunctionTool


def tools(executor, org, caller, scopes):
    def tool(offer):
        async def run(context, arguments):
            return (await executor.call(org, offer.name, arguments, caller=caller, scopes=scopes)).text

        spec = offer.as_openai()["function"]
        return FunctionTool(offer.name, spec["description"], spec["parameters"], run, strict_json_schema=False)

    return [tool(offer) for offer in executor.tools_for(org, scopes=scopes)]
