"""The SQL builder's `LogWriter`: a row for each run and for each of its steps."""

from __future__ import annotations

import json
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from etlantic.backends.sql import SqlEngine
from etlantic.sdk import needs_extra
from sparkforge_compat.config import ExecutionMode
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.results import ExecutionContext, ExecutionResult, StepResult
from sparkforge_compat.writer.models import COLUMNS, LogRow, WriteMode, WriterConfig, value_of
from sparkforge_compat.writer.rows import Metadata, create_log_row_from_step_result, log_row

with needs_extra("sql"):
    import sqlalchemy as sa

_TYPES: dict[str, Any] = {
    "string": sa.Text,
    "timestamp": sa.DateTime,
    "float": sa.Float,
    "bigint": sa.BigInteger,
    "boolean": sa.Boolean,
}


class LogWriter:
    """Give `schema` and `table_name`, or a `config` that has them. Each write commits."""

    def __init__(
        self,
        session: Any,
        schema: str | None = None,
        table_name: str | None = None,
        config: WriterConfig | None = None,
        logger: PipelineLogger | None = None,
    ) -> None:
        if schema is None or table_name is None:
            if config is None:
                raise ValueError("Either (schema, table_name) or config must be provided")
            schema, table_name = config.table_schema, config.table_name
        self.session = session
        self.schema = schema
        self.table_name = table_name
        self.table_fqn = f"{schema}.{table_name}"
        self.config = config or WriterConfig(schema, table_name)
        self.config.validate()
        self.logger = logger or PipelineLogger()

    def create_table(
        self,
        execution_result: ExecutionResult,
        run_id: str | None = None,
        run_mode: str = "initial",
        metadata: Metadata = None,
    ) -> dict[str, Any]:
        """Replace the table's rows with this run's, in one transaction."""
        arguments = (execution_result, run_id, run_mode, metadata)
        return self.write_execution_result(*arguments, WriteMode.OVERWRITE)

    def write_execution_result(
        self,
        execution_result: ExecutionResult,
        run_id: str | None = None,
        run_mode: str = "initial",
        metadata: Metadata = None,
        mode: WriteMode = WriteMode.APPEND,
    ) -> dict[str, Any]:
        """The run's row has the id `run_id`, and its steps `run_id:1`, `run_id:2` and so on."""
        run_id = run_id or str(uuid.uuid4())
        run_mode = run_mode or execution_result.context.run_mode
        rows = _rows(execution_result, run_id, value_of(run_mode), metadata)
        return self.write_log_rows(rows, mode) | {"run_id": run_id}

    append = write_execution_result

    def write(
        self, execution_result: ExecutionResult, mode: WriteMode = WriteMode.APPEND
    ) -> dict[str, Any]:
        """Under the id and mode of the result's own context."""
        context = execution_result.context
        arguments = (execution_result, context.run_id, context.run_mode)
        return self.write_execution_result(*arguments, mode=mode)

    def write_step_results(
        self,
        step_results: Mapping[str, StepResult],
        run_id: str | None = None,
        run_mode: str = "initial",
        metadata: Metadata = None,
        mode: WriteMode = WriteMode.APPEND,
    ) -> dict[str, Any]:
        now = datetime.now(UTC)
        context = ExecutionContext(
            ExecutionMode.INITIAL, now, end_time=now, pipeline_id="sql_pipeline", schema=self.schema
        )
        result = ExecutionResult.from_context_and_results(context, list(step_results.values()))
        return self.write_execution_result(result, run_id, run_mode, metadata, mode)

    def write_log_rows(
        self, log_rows: Sequence[Mapping[str, Any]], mode: WriteMode = WriteMode.APPEND
    ) -> dict[str, Any]:
        self.session.commit()  # A failed write must not take the caller's own work with it.
        with SqlEngine(self.session).database.transaction(writes=True) as connection:
            table = self._table(connection)
            if table.schema and not sa.inspect(connection).has_schema(table.schema):
                connection.execute(sa.schema.CreateSchema(table.schema, if_not_exists=True))
            table.create(connection, checkfirst=True)
            if value_of(mode) == "overwrite":
                connection.execute(table.delete())
            if log_rows:
                connection.execute(table.insert(), [_stored(row) for row in log_rows])
        self.logger.info(f"Wrote {len(log_rows)} log rows to {self.table_fqn}")
        return {"success": True, "rows_written": len(log_rows), "table_fqn": self.table_fqn}

    def read(self, limit: int | None = None) -> list[LogRow]:
        """The rows as dicts; none if the table does not exist yet."""
        connection = self.session.connection()
        table = self._table(connection)
        if not sa.inspect(connection).has_table(table.name, table.schema):
            return []
        rows = connection.execute(table.select().limit(limit or None)).mappings()
        parsed = ({**row, "metadata": json.loads(row["metadata"] or "{}")} for row in rows)
        return cast(list[LogRow], list(parsed))

    def _table(self, connection: sa.Connection) -> sa.Table:
        """SQLite has no schemas, other than attached databases."""
        sqlite = connection.dialect.name == "sqlite"
        usable = not sqlite or sa.inspect(connection).has_schema(self.schema)
        columns: list[sa.Column[Any]] = [
            sa.Column(name, _TYPES[COLUMNS[name]], primary_key=name == "run_id")
            for name in LogRow.__annotations__
        ]
        schema = self.schema if usable else None
        return sa.Table(self.table_name, sa.MetaData(), *columns, schema=schema)


def _rows(result: ExecutionResult, run_id: str, mode: str, metadata: Metadata) -> list[Any]:
    context = result.context
    run = {
        "run_mode": mode,
        "run_started_at": context.start_time,
        "run_ended_at": context.end_time,
        "execution_id": context.execution_id,
        "pipeline_id": context.pipeline_id,
        "schema": context.schema,
    }
    whole = log_row(
        metadata,
        **run,
        **dict.fromkeys(("input_rows", "output_rows", "rows_written")),
        **dict.fromkeys(("phase", "step_type"), "pipeline"),
        run_id=run_id,
        step_name="pipeline_execution",
        start_time=context.start_time,
        end_time=context.end_time,
        duration_secs=context.duration_secs or 0.0,
        success=result.success,
    )
    steps = (
        {
            **create_log_row_from_step_result(step, context, f"{run_id}:{number}", mode),
            **run,
            "output_rows": step.rows_written,
        }
        for number, step in enumerate(result.step_results, 1)
    )
    return [whole, *steps]


def _stored(row: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: row.get(name) for name in LogRow.__annotations__}
    return values | {"metadata": json.dumps(row.get("metadata") or {}, default=str)}
