"""`python -m registry_compiler`."""

from registry_compiler.cli import main

main(prog_name="registry-compiler")
