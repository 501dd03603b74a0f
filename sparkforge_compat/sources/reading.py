"""Read a SQL source into a Spark frame, once per run."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any
from urllib.parse import quote, unquote

from etlantic.sdk import DatasetBinding, Engine, Frame, Schema, Storage, redact
from sparkforge_compat.errors import DataError
from sparkforge_compat.sources.models import JdbcSource, SqlAlchemySource, SqlSource, is_given
from sparkforge_compat.steps import AnyStep, BronzeStep

_SECRET_KEY = re.compile(r"pass|pwd|secret|token|key", re.IGNORECASE)
_SECRET_IN_URL = re.compile(r"(?i)://[^/:@]*:(.+)@|(?:password|pwd)=([^&;]+)")
_NOISE = re.compile(r"\n+(?:JVM stacktrace|\s*at |\[SQL:|LINE \d|\(Background)")


def read_sql_source(source: SqlSource, spark: Any) -> Any:
    """The source as a DataFrame. Raises `DataError`, which names the database and no secret."""
    if not isinstance(source, SqlSource):
        kind = type(source).__name__
        raise TypeError(f"source must be JdbcSource or SqlAlchemySource, got {kind}")
    from sparkforge_compat.sources import alchemy, jdbc  # Each needs an extra only once it reads.

    try:
        if isinstance(source, SqlAlchemySource):
            return alchemy.read(source, spark)
        return jdbc.read(source, spark)
    except Exception as error:  # noqa: BLE001 - raised below, apart from a cause that may leak
        cause = _cause(error, source)
    raise DataError(f"Could not read {source!r}: {cause}")


class SourceStorage(Storage):
    """`frame` is the source as this run has read it, if it has."""

    def __init__(self, source: SqlSource, frame: Frame | None = None) -> None:
        self._source = source
        self._frame = frame
        self.is_live = isinstance(source, JdbcSource)
        """Whether each pass over the frame would query the database again."""

    @property
    def binding(self) -> DatasetBinding:
        table = self._source.table if is_given(self._source.table) else "(query)"
        return DatasetBinding("database", f"{self._source.address} {table}")

    def exists(self, engine: Engine) -> bool:
        return True

    def read(
        self, engine: Engine, version: int | str | None = None, *, schema: Schema | None = None
    ) -> Frame:
        if self._frame is None:
            self._frame = read_sql_source(self._source, vars(engine)["session"])
        return self._frame


def as_storage(source: SqlSource | SourceStorage) -> SourceStorage:
    return source if isinstance(source, SourceStorage) else SourceStorage(source)


def read_ahead(
    spark: Any, steps: Sequence[AnyStep], given: Mapping[str, Any]
) -> tuple[list[AnyStep], list[str]]:
    """Open the sources that decide what a run does, and return its steps and warnings.

    A bronze source that cannot be read stops the run before any write. An optional one leaves its
    table as it is, and later steps get that table.
    """
    opened, warnings = [], []
    for step in steps:
        wanted = step.name not in given if isinstance(step, BronzeStep) else step.optional
        if wanted and isinstance(source := step.sql_source, SqlSource):
            step = copy(step)
            try:
                step.sql_source = SourceStorage(source, read_sql_source(source, spark))
            except DataError as error:
                if isinstance(step, BronzeStep):
                    raise DataError(f"bronze step '{step.name}': {error.message}") from None
                step.sql_source, step.existing = None, True
                where = f"[L16] {step.step_type.value} step '{step.name}'"
                warnings.append(f"{where} is optional, and wrote nothing. {error.message}")
        opened.append(step)
    return opened, warnings


def _cause(error: Exception, source: SqlSource) -> str:
    java = getattr(error, "java_exception", None)
    text = str(java.toString()) if java is not None else f"{type(error).__name__}: {error}"
    # Spark 4 says only that it could not connect, and keeps the driver's reason in the trace.
    trace = getattr(error, "_stackTrace", None) or getattr(error, "_stacktrace", None) or ""
    reasons = re.findall(r"^Caused by: .+", str(trace), re.MULTILINE)[:1]
    text = " ".join([_NOISE.split(text)[0], *reasons])
    url = str(source.url or "")
    secrets = [part for found in _SECRET_IN_URL.findall(url) for part in found]
    if isinstance(source, JdbcSource):
        secrets += (str(v) for key, v in source.properties.items() if _SECRET_KEY.search(key))
    text = redact(text.replace(url, source.address) if url else text)
    for secret in filter(None, secrets):
        for spelling in {secret, quote(secret, safe=""), unquote(secret)}:
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", text)
    return " ".join(text.split())
