"""`etlantic generate` and `diff`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from etlantic.cli.options import described_by, json_option
from etlantic.cli.output import FAILED, WRONG_USE, Output
from etlantic.targets import is_document

out_option = click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder."
)
check_option = click.option(
    "--check", is_flag=True, help="Write nothing; fail if the folder is out of date."
)


@click.command()
@click.argument("target")
@out_option
@check_option
@json_option
def generate(target: str, out: Path, check: bool, as_json: bool) -> None:
    """Write contracts, diagrams, lineage, SQL and documentation."""
    output = Output(as_json)
    with output.ending_with(WRONG_USE):
        from etlantic import generation

        pipeline = described_by(target)
    with output.ending_with(FAILED):
        files = generation.generate(pipeline)
    publish(output, out, files, check)


def publish(
    output: Output, out: Path, files: dict[str, str], check: bool, owner: str = "generated"
) -> None:
    """Bring the folder up to date or, with `check`, say how it differs. Exits."""
    with output.ending_with(WRONG_USE):
        from etlantic.generation import folder

        drift = (folder.drift if check else folder.update)(out, files, f".etlantic-{owner}.json")
    if output.as_json:
        output.json({"format": "etlantic.drift/1", "files": sorted(files), "drift": drift})
    else:
        for name, state in drift.items():
            done = "removed" if state == "stale" else "wrote"
            output.text(f"{state if check else done} {out / name}")
        output.text(f"{out} is {'out of' if check and drift else 'up to'} date.")
    raise SystemExit(FAILED if check and drift else 0)


@click.command()
@click.argument("old")
@click.argument("new")
@json_option
def diff(old: str, new: str, as_json: bool) -> None:
    """Tell breaking changes from safe ones. Each side is a target or an ODCS file."""
    output = Output(as_json)
    with output.ending_with(WRONG_USE):
        from etlantic import documents

        sides = (each if is_document(each) else described_by(each) for each in (old, new))
        changes = documents.diff(*sides)
    breaking = any(change.breaking for change in changes)
    if as_json:
        listed = list(map(asdict, changes))
        output.json({"format": "etlantic.diff/1", "breaking": breaking, "changes": listed})
    else:
        output.text("\n".join(map(str, changes)) or "Nothing changed.")
    raise SystemExit(FAILED if breaking else 0)
