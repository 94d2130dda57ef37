import json
from datetime import datetime
from typing import Any

import click

from registry_compiler.cli.options import format_option, time_or_now
from registry_compiler.cli.serve import store_option
from registry_compiler.diagnostics import printable


def _optional_time(context: click.Context, parameter: click.Parameter, value: str | None) -> datetime | None:
    return None if value is None else time_or_now(context, parameter, value)


@click.command("audit")
@store_option
@click.option("--env", "environment", metavar="E", help="Only this environment.")
@click.option("--org", metavar="O", help="Only this organisation.")
@click.option("--caller", metavar="NAME", help="Only this caller.")
@click.option("--tool", metavar="TOOL", help="Only the tool with this technical name or slug.")
@click.option("--operation", metavar="NAME", help="Only this operation.")
@click.option("--code", metavar="CODE", help="Only this outcome, such as OK or MISSING_SCOPE.")
@click.option("--request", "request_id", metavar="ID", help="Only what belongs to this approval request.")
@click.option("--since", metavar="TIME", callback=_optional_time, help="Only from this date or RFC 3339 time on.")
@click.option("--until", metavar="TIME", callback=_optional_time, help="Only before this date or time.")
@click.option(
    "--limit", type=click.IntRange(min=1), default=100, show_default=True, metavar="N", help="The most records."
)
@format_option("text", "json")
def command(
    store: str | None, since: datetime | None, until: datetime | None, limit: int, form: str, **equal: str | None
) -> None:
    """Search the gateway's record of calls, refusals and approvals, newest first.

    Arguments and results appear where the tool's audit_policy includes them.
    """
    from registry_compiler.executor.audit import search
    from registry_compiler.executor.store import Store

    equal["code"] = equal["code"] and equal["code"].upper()
    with Store(store) as opened:
        records = list(search(opened, equal, since, until, limit))
    if form == "json":
        click.echo(json.dumps({"records": records}, indent=2))
        return
    for record in records:
        click.echo("\n".join(map(printable, _lines(record))))
    if not records or len(records) == limit:
        click.echo(f"These are the newest {limit}; --limit shows more." if records else "No record matches.", err=True)


def _lines(record: dict[str, Any]) -> list[str]:
    what = " ".join(filter(None, (record["tool"], record["version"], record["operation"])))
    parts = [record["at"], record["environment"], f"{record['org']}/{record['caller']}", what, record["code"]]
    parts += [f"{record['duration_ms']} ms"] if record["duration_ms"] is not None else []
    parts += [f"request {record['request_id']}"] if record["request_id"] else []
    parts += [f"decided by {record['decided_by']}"] if record["decided_by"] else []
    details = {name: record[name] for name in ("reason", "note", "arguments", "retried", "result") if name in record}
    return ["  ".join(parts)] + [
        f"    {name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in details.items()
    ]
