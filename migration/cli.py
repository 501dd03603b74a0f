"""The `sparkforge` command. A subcommand imports what it needs only once it runs."""

from __future__ import annotations

from pkgutil import resolve_name

import click

# Each subcommand's home, and its line in `--help`.
COMMANDS = {
    "run": ("migration.commands.run:run", "Run a SparkForge script or notebook."),
    "demo": ("migration.commands.demo:demo", "Run an example pipeline and show its tables."),
    "scan": ("migration.commands.scan:scan", "List a folder's pipelines and what blocks each."),
    "plan": ("migration.commands.review:plan", "Show a script's plan, or compare it."),
    "parity": ("migration.commands.review:parity", "Run both engines in shadows, and compare."),
    "convert": ("migration.commands.convert:convert", "Write a script as typed ETLantic source."),
    "status": ("migration.commands.rollback:status", "Show the last run of each table."),
    "history": (
        "migration.commands.rollback:history",
        "List recent runs from the tables' commits.",
    ),
    "undo": ("migration.commands.rollback:undo", "Return a run's tables to the version before."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name][0]) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sparkforge-etlantic")
def main() -> None:
    """Run SparkForge pipelines on ETLantic.

    Exits 0 on success, 1 for a failed run or a finding, and 2 for wrong use.
    """
