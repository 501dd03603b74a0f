"""A progress bar for a copy that takes a while."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import pyarrow as pa

from etlantic.sdk import Batches

QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


def counting(rows: Batches, title: str, wanted: bool | None) -> Iterator[pa.RecordBatch]:
    """By default the bar appears in a terminal or notebook, and only after a second."""
    in_notebook = "IPython" in sys.modules and hasattr(
        sys.modules["IPython"].get_ipython(), "kernel"
    )
    shows = wanted or (wanted is None and (in_notebook or sys.stderr.isatty()))
    started = time.monotonic()
    due, done = started + (0 if wanted else QUIET_SECONDS), 0
    draw: Callable[[Any], object] | None = None
    try:
        for batch in rows:
            done += batch.num_rows
            if shows and (now := time.monotonic()) >= due:
                draw, due = draw or (_cell() if in_notebook else _terminal), now + _REDRAW_SECONDS
                draw(_line(title, done, rows.rows, now - started))
            yield batch
    finally:
        if draw:
            draw(_line(title, done, rows.rows or done, time.monotonic() - started))
            print(file=sys.stderr, end="" if in_notebook else "\n")


def _line(title: str, done: int, total: int | None, seconds: float) -> Any:
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    line = Table.grid(padding=(0, 1))
    counted = f"{done:,}" + (f" of {total:,}" if total else "") + f" rows, {seconds:.0f} s"
    line.add_row(
        Text(title, no_wrap=True), ProgressBar(total, done, width=24), Text(counted, no_wrap=True)
    )
    return line


def _terminal(line: Any) -> None:
    from rich.console import Console

    console = Console(stderr=True)
    with console.capture() as captured:
        console.print(line)
    print("\r" + captured.get().rstrip("\n"), end="", file=sys.stderr, flush=True)


def _cell() -> Callable[[Any], object]:
    """Updates one output in place, which needs no widget extension."""
    display = import_module("IPython.display")
    update: Callable[[Any], object] = display.display("", display_id=True).update
    return update
