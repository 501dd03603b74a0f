"""SparkForge's `SqlEngine`: the three parts of one step, each by itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from etlantic import Graph, Pipeline, Profile, Sink, Source, WriteIntent
from etlantic.sdk import Given, expr
from sparkforge_compat.config import PipelineConfig
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.sql.backend import SqlBackend
from sparkforge_compat.steps import AnyStep, BronzeStep, SilverStep, TableStep
from sparkforge_compat.writer.models import value_of


@dataclass
class ValidationReport:
    source: Any
    valid_rows: int
    invalid_rows: int
    error: Exception | None = None


@dataclass
class TransformReport:
    source: Any
    error: Exception | None = None


@dataclass
class WriteReport:
    source: Any
    written_rows: int
    failed_rows: int
    error: Exception | None = None


class SqlEngine:
    """As in SparkForge, each method returns its failure in the report's `error`."""

    def __init__(
        self, session: Any, config: PipelineConfig, logger: PipelineLogger | None = None
    ) -> None:
        self.session = session
        self.config = config
        self.logger = logger or PipelineLogger()

    def validate_source(self, step: AnyStep, source: Any) -> ValidationReport:
        """The report's `source` holds the rows that pass the step's rules."""
        backend = self._backend(step, source)
        try:
            with backend.running(()):
                valid = expr.all_of(rule.check for rule in backend.rules(step))
                passed = backend.sql.filter(source, valid)
                kept, rows = backend.count(passed), backend.count(source)
            return ValidationReport(backend.sql.native(passed), kept, rows - kept)
        except Exception as error:  # noqa: BLE001 - returned in the report
            return ValidationReport(source, 0, 0, error)

    def transform_source(self, step: AnyStep, source: Any) -> TransformReport:
        """For a gold step, `source` is the dict of silvers."""
        if isinstance(step, BronzeStep) or step.transform is None:
            return TransformReport(source)
        silvers: list[object] = [{}] if isinstance(step, SilverStep) else []
        try:
            return TransformReport(step.transform(self.session, source, *silvers))
        except Exception as error:  # noqa: BLE001 - returned in the report
            return TransformReport(source, error)

    def write_target(self, step: AnyStep, source: Any) -> WriteReport:
        """Replace the step's table, unless its `write_mode` is `append`. Bronze is only counted."""
        backend = self._backend(step, source)
        try:
            with backend.running(()):
                if isinstance(step, BronzeStep):
                    return WriteReport(source, backend.count(source), 0)
                return WriteReport(source, self._write(backend, step, source), 0)
        except Exception as error:  # noqa: BLE001 - returned in the report
            return WriteReport(source, 0, 0, error)

    def _backend(self, step: AnyStep, source: object) -> SqlBackend:
        backend = SqlBackend(self.session, [step], {})
        if not backend.is_frame(source):
            raise TypeError(f"Source must be a SQLAlchemy Query, got {type(source).__name__}")
        return backend

    def _write(self, backend: SqlBackend, step: TableStep, source: object) -> int:
        appends = value_of(getattr(step, "write_mode", None)) == "append"
        rows = Source(name="rows", asset="rows")
        sink = Sink(
            name="table",
            input=rows.result,
            asset="table",
            write=WriteIntent.append() if appends else WriteIntent.replace(),
            prepare=backend.prepare(step),
        )
        assets = {
            "rows": Given("rows", backend.sql.frame(source)),
            "table": backend.table(step.name, step),
        }
        profile = Profile(engine="sql", assets=assets, **backend.settings(self.config.schema))
        result = Pipeline.from_graph(Graph(step.name, [rows, sink])).run(profile)
        written = result.raise_for_errors()["table"].materialization
        return written.rows if written else 0
