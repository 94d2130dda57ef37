"""Lets `python -m registry_compiler.sql_server` start the server."""

from registry_compiler.sql_server import main

main()
