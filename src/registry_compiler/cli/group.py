"""A command group that loads its commands lazily and turns expected failures into messages and exit codes."""

import io
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click

from registry_compiler.diagnostics import InvalidRegistry, RegistryError, printable
from registry_compiler.report.diagnostics import as_text


def _write_any_text() -> None:
    """Make files and pipes UTF-8, where Windows would use a code page. A terminal escapes what it cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


class Commands(click.Group):
    """`modules` maps a command's name to the module whose attribute `command` it is."""

    def __init__(self, *args: Any, modules: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.modules = modules

    def main(self, *args: Any, **kwargs: Any) -> Any:
        _write_any_text()
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *self.modules]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.modules:
            return super().get_command(ctx, cmd_name)
        command: click.Command = import_module(self.modules[cmd_name]).command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InvalidRegistry as error:
            click.echo(as_text(error.diagnostics), err=True)
            ctx.exit(error.exit_code)
        except RegistryError as error:
            click.echo(f"error: {printable(str(error))}", err=True)
            if error.fix:
                click.echo(f"  fix: {printable(error.fix)}", err=True)
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            click.echo(printable(f"error: {place}{error.strerror or error}"), err=True)
            ctx.exit(2)
