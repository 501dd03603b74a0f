"""SparkForge's timing helpers. They log to `pipeline_builder.performance`."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from sparkforge_compat.tables import write_append_table, write_overwrite_table

_LOGGER = logging.getLogger("pipeline_builder.performance")


@contextmanager
def performance_monitor(
    operation_name: str = "operation", max_duration: float | None = None
) -> Iterator[None]:
    """Log how long a block or a decorated function takes, and warn past `max_duration` seconds."""
    started = time.perf_counter()
    _LOGGER.info("Starting %s...", operation_name)
    try:
        yield
    except Exception as error:
        seconds = time.perf_counter() - started
        _LOGGER.error("Failed %s after %.3fs: %s", operation_name, seconds, error)
        raise
    seconds = time.perf_counter() - started
    _LOGGER.info("Completed %s in %.3fs", operation_name, seconds)
    if max_duration and seconds > max_duration:
        _LOGGER.warning(
            "%s took %.3fs, exceeding threshold of %ss", operation_name, seconds, max_duration
        )


def time_write_operation(
    mode: str, df: Any, fqn: str, **options: object
) -> tuple[int, float, datetime, datetime]:
    """Write a table. Returns the rows written, the seconds taken, the start and the end."""
    writers = {"overwrite": write_overwrite_table, "append": write_append_table}
    if mode not in writers:
        raise ValueError(f"Unknown write mode '{mode}'. Use 'overwrite' or 'append'.")
    started = now_dt()
    with performance_monitor(f"{mode} of {fqn}"):
        rows = writers[mode](df, fqn, **options)
    ended = now_dt()
    return rows, round((ended - started).total_seconds(), 3), started, ended


def now_dt() -> datetime:
    return datetime.now(UTC)


def format_duration(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 3600 else (60, "m") if seconds >= 60 else (1, "s")
    return f"{seconds / size:.2f}{unit}"
