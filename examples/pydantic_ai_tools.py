"""An organisation's tools for a pydantic-ai agent: `Agent(model, tools=tools(executor, "acme", "ann", scopes))`."""

from pydantic_ai import Tool


def tools(executor, org, caller, scopes):
    def tool(offer):
        async def run(**arguments):
            return (await executor.call(org, offer.name, arguments, caller=caller, scopes=scopes)).text

        spec = offer.as_openai()["function"]
        return Tool.from_schema(run, offer.name, spec["description"], spec["parameters"])

    return [tool(offer) for offer in executor.tools_for(org, scopes=scopes)]
