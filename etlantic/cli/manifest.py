"""`etlantic manifest`."""

from __future__ import annotations

from pathlib import Path

import click

from etlantic.cli.options import json_option
from etlantic.cli.output import FAILED, WRONG_USE, Output
from etlantic.io_policy import SafeIoPolicy
from etlantic.plugins.manifest import manifest_for


@click.command()
@click.argument("project", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--check", is_flag=True, help="Write nothing, and fail if the file is out of date.")
@json_option
def manifest(project: Path, check: bool, as_json: bool) -> None:
    """Write a plugin's manifest, from the entry points in PROJECT's pyproject.toml."""
    output, policy = Output(as_json), SafeIoPolicy()
    with output.ending_with(WRONG_USE):
        path, wanted = manifest_for(project)
        text = wanted.to_json()
        stored = policy.read_bytes(path).replace(b"\r\n", b"\n") if path.exists() else None
        state = "current" if stored == text.encode() else "out of date" if check else "written"
        if state == "written":
            policy.write_text(path, text)
    if as_json:
        facts = {"path": str(path), "state": state, "digest": wanted.digest}
        output.json({"format": "etlantic.manifest/1", **facts})
    else:
        output.text(f"{path} is {state}. Its digest is {wanted.digest}")
    raise SystemExit(FAILED if state == "out of date" else 0)
