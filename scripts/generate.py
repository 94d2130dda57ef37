"""Writes the files that follow from the source: schemas, reference pages, workflows, vectors and TypeScript types."""

import inspect
import json
import sys
from pathlib import Path

import click

import registry_compiler.compiler.rules  # noqa: F401 (importing it declares every rule)
from registry_compiler.authoring.starter import workflows
from registry_compiler.cli import main
from registry_compiler.compiler.source.editor_schemas import manifest_schema, source_schemas
from registry_compiler.model import facets
from registry_compiler.model.diagnostics import RULES
from registry_compiler.permissions.differences import PERMISSION_RULES
from registry_compiler.permissions.terms import TERMS
from registry_compiler.permissions.terms.term import Term
from registry_compiler.review.plan.impact.requests import REQUEST_RULES

ROOT = Path(__file__).parent.parent
NOTICE = "<!-- Written by `make generate`. Change the source, not this page. -->"


def table(*rows):
    head, *body = ["| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


def type_of(schema):
    if schema in (True, {}):
        return "any value"
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return ", or ".join(map(type_of, schema["anyOf"]))
    if "const" in schema:
        return f"`{schema['const']}`"
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if schema["type"] == "array":
        return f"list of {type_of(schema['items'])}"
    if schema["type"] == "object":
        values = schema.get("additionalProperties") or next(iter(schema.get("patternProperties", {}).values()))
        return "map of fields" if values is not True and "properties" in values else f"map of {type_of(values)}"
    if "pattern" in schema:
        length = f" of up to {schema['maxLength']} characters" if "maxLength" in schema else ""
        return f"string{length}, `{schema['pattern']}`" if len(schema["pattern"]) < 36 else "string"
    if schema["type"] == "integer" and schema.get("maximum", 2**53) < 10**6:
        return f"integer, {schema['minimum']} to {schema['maximum']}"
    return " or ".join(schema["type"]) if isinstance(schema["type"], list) else schema["type"]


def fields():
    models = {}
    for text in source_schemas().values():
        schema = json.loads(text)
        definitions = schema.get("$defs", {})
        models |= {schema["title"]: definitions.get(schema["title"], schema)} | definitions
    parts = ["# Fields", "For a tool, the class says what a change does: see [versions](../versions.md)."]
    for name, model in models.items():
        classes = {"Tool": facets.TOOL, "Operation": facets.OPERATION}.get(name, {})
        required = {*model.get("required", ()), *model.get("else", {}).get("required", ())}
        rows = [("Field", "Values", "Default", "Meaning")]
        for field, schema in model["properties"].items():
            default = f"`{json.dumps(schema['default'])}`" if "default" in schema else ""
            facet = f" *({classes[field]})*" if field in classes else ""
            rows.append(
                (
                    f"`{field}`",
                    type_of(schema),
                    "required" if field in required else default,
                    schema["description"] + facet,
                )
            )
        parts += [f"## {name}", model["description"], table(*rows)]
    return parts


def rules():
    rows = [(f"`{id}`", rule.severity, "yes" * rule.configurable, rule.reason) for id, rule in sorted(RULES.items())]
    return [
        "# Rules",
        "`rules` in `registry.yaml` sets a configurable rule to `error`, `warning` or `ignore`. Ids never change.",
        table(("Id", "Severity", "Configurable", "Reason"), *rows),
    ]


def terms():
    rows = [
        (
            kind.name,
            ", ".join(f"`{field}`" for field in kind.fields) or "the tool",
            f"`{kind.code}`" if kind.judge is not Term.judge else "",
            kind.__doc__,
        )
        for kind in TERMS
    ]
    return [
        "# Terms",
        "The terms of a permission, in the order in which they judge a call.",
        table(("Term", "Set by", "Refuses with", "Meaning"), *rows),
        "## Changes",
        "The `rule` of each entry under `permissions` in [a plan](../json.md#plan-and-diff).",
        table(
            ("Rule", "What changes"),
            *((f"`{rule}`", text) for rule, text in (PERMISSION_RULES | REQUEST_RULES).items()),
        ),
    ]


def commands(command=main, path="registry-compiler"):
    context = click.Context(command, info_name=path)
    heading = "# Commands" if command is main else f"## {path.partition(' ')[2]}"
    usage = " ".join([path, *command.collect_usage_pieces(context)])
    parts = [heading, f"`{usage}`", inspect.cleandoc(command.help).replace("\b\n", "")]
    options = [
        each.get_help_record(context) for each in command.params if isinstance(each, click.Option) and not each.hidden
    ]
    if options:
        parts.append(table(("Option", "Meaning"), *((f"`{name}`", text) for name, text in options)))
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        parts += commands(command.get_command(context, name), f"{path} {name}")
    return parts


def for_other_runtimes():
    """The vectors are written with the tests' helpers. Neither they nor the scripts are an installed package."""
    sys.path += [str(ROOT / "scripts"), str(ROOT / "tests")]
    from typescript_models import typescript_models

    from support.vectors import vector_files

    files = {f"conformance/{name}": data for name, data in vector_files().items()}
    return files | {"runtimes/typescript/src/models.generated.ts": typescript_models()}


def generated():
    files = {f"schemas/{name}": data for name, data in source_schemas().items()}
    files["schemas/manifest.schema.json"] = manifest_schema()
    files |= for_other_runtimes()
    # This project's git URL is its own checkout.
    files |= {f".github/{name}": data for name, data in workflows("git+file://${{ github.workspace }}").items()}
    for page in (fields, rules, terms, commands):
        files[f"docs/reference/{page.__name__}.md"] = ("\n\n".join([NOTICE, *page()]) + "\n").encode()
    return files


if __name__ == "__main__":
    for name, data in generated().items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_bytes(data)
