from registry_compiler.sql_server import main

main()
