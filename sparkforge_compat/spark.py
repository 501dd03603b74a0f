"""The few questions that the facade asks of Spark itself."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from delta_plugin import TableName, catalog_of
from etlantic.sdk import limits, needs_extra
from sparkforge_compat.rule_text import shape_of

_FEW_BRACKETS = 6


def is_sparkless(spark: object) -> bool:
    kind = type(spark)
    return kind.__module__.startswith("sparkless.") or kind.__name__ == "PySparkSession"


def session_of(frame: Any) -> Any:
    """The mock's frames do not know their session."""
    if hasattr(type(frame), "sparkSession"):
        return frame.sparkSession
    with needs_extra("sparkless"):
        return import_module("sparkless.sql").SparkSession.builder.getOrCreate()


def catalog_for(spark: Any) -> Any:
    """The session's tables: Delta ones, or those of the mock."""
    if not is_sparkless(spark):
        return catalog_of(spark)
    with needs_extra("sparkless"):
        from sparkforge_compat.mock_catalog import MockCatalog

    return MockCatalog(spark)


def name_in(spark: Any, text: str) -> TableName:
    """Unlike Spark, the mock finds a table only under the very letters that it was saved with."""
    name = TableName.parse(text)
    return TableName(tuple(text.replace("`", "").split("."))) if is_sparkless(spark) else name


def check_syntax(spark: Any, texts: Sequence[str]) -> None:
    """Raise `ParseException` now, as Spark 3.5 does. Later versions would wait for the run."""
    if not texts:
        return
    from pyspark.errors import (
        AnalysisException,
        IllegalArgumentException,
        ParseException,
        UnsupportedOperationException,
    )

    for text in texts:
        if "_jsparkSession" in vars(spark):
            spark._jsparkSession.sessionState().sqlParser().parseExpression(text)
            continue
        if type(spark).__module__.startswith("delta_plugin.embedded."):
            shape, rule = shape_of(text), f"rule {text[:40]!r}..."
            limits.RULE_DEPTH.check(shape.depth, f"The {rule}")
            if shape.left_open > _FEW_BRACKETS:
                raise ParseException(f"Syntax error in the {rule}: a bracket is never closed")
        try:
            with _unlogged():
                spark.range(0).selectExpr(text).schema  # noqa: B018 - asks the server to parse it
        except IllegalArgumentException as error:  # Sail's word for a syntax error.
            where = str(error).partition(" expected ")[0]
            raise ParseException(f"Syntax error in the rule {text!r}: {where}") from None
        except ParseException:
            raise
        except (AnalysisException, UnsupportedOperationException):
            continue  # It parsed. Its columns are checked against the step's own frame.


@contextmanager
def _unlogged() -> Iterator[None]:
    """PySpark 4 logs each analysis error as it makes it, even one that is expected."""
    if find_spec("pyspark.logger") is None:
        yield
        return
    logger = import_module("pyspark.logger").PySparkLogger.getLogger("SQLQueryContextLogger")
    asking = threading.get_ident()

    def of_others(record: logging.LogRecord) -> bool:
        return record.thread != asking

    logger.addFilter(of_others)
    try:
        yield
    finally:
        logger.removeFilter(of_others)


def schema_exists(spark: Any, schema: str) -> bool:
    if ("." in schema or "`" in schema) and not is_sparkless(spark):
        return bool(spark.catalog.databaseExists(TableName.parse(schema).sql))
    return any(database.name == schema for database in spark.catalog.listDatabases())


def table_exists(spark: Any, name: str) -> bool:
    return bool(catalog_for(spark).exists(name_in(spark, name)))


def can_checkpoint(spark: Any) -> bool:
    """Serverless refuses to, and Spark Connect 3.5 cannot."""
    from pyspark.errors import PySparkException

    try:
        if "_jsparkSession" not in vars(spark):
            spark.range(0).localCheckpoint()
    except PySparkException:
        return False
    return True


def reads_any(frame: Any, tables: Iterable[str]) -> bool:
    """Whether the query behind `frame` names one of these tables."""
    state = getattr(frame, "__dict__", {})
    if "_jdf" in state:
        plan = frame._jdf.queryExecution().analyzed().toString()
    else:
        plan = state["_plan"].print() if "_plan" in state else ""
    plan = plan.replace("`", "").lower()
    names = (".".join(TableName.parse(table).parts[-2:]) for table in tables)
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", plan) for name in names)
