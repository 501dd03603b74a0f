from migration.cli import main

main(prog_name="sparkforge")
