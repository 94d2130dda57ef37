"""`completion`: the script with which a shell completes commands, options and their choices."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that lets a shell complete commands and options.

    For bash, add `eval "$(registry-compiler completion bash)"` to ~/.bashrc. For zsh, add the same with `zsh` to
    ~/.zshrc. For fish, save the output as ~/.config/fish/completions/registry-compiler.fish.
    """
    program = context.find_root().command
    # The script calls the program with this variable set, and click answers in its place.
    click.echo(SHELLS[shell](program, {}, "registry-compiler", "_REGISTRY_COMPILER_COMPLETE").source())
