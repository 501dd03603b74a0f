"""The schema that holds a run's short-lived tables."""

from __future__ import annotations

from typing import Any

from delta_plugin import TableName, catalog_of
from sparkforge_compat.errors import ConfigurationError
from sparkforge_compat.spark import is_sparkless, schema_exists


def check_staging(spark: Any, schema: str) -> None:
    """Stage one row now. Finding out halfway through a run would leave half its tables written."""
    if is_sparkless(spark):
        return  # It stages nothing.
    name, catalog = TableName.parse(schema), catalog_of(spark)
    if not schema_exists(spark, str(name)):
        raise ConfigurationError(
            f"staging_schema '{schema}' does not exist", suggestions=["Create it first"]
        )
    try:
        with catalog.hold(name, spark.range(0, 1)):
            pass
    except Exception as error:
        message = f"Tables cannot be made and dropped in staging_schema '{schema}': {error}"
        raise ConfigurationError(message, cause=error) from error
