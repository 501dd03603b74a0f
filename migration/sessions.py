"""Start a Spark session on a warehouse folder."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from delta_plugin import Warehouse, embedded_session
from etlantic.sdk import Code, fault, needs_extra
from migration.streams import STDERR, STDOUT, redirected

_JVM_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    # Delta 4.5 asks for these, but needs them only to reach a Unity Catalog server.
    "spark.jars.excludes": "io.unitycatalog:unitycatalog-client,"
    "io.unitycatalog:unitycatalog-hadoop",
    # As on Databricks, a table is Delta unless it says otherwise.
    "spark.sql.sources.default": "delta",
    "spark.sql.legacy.createHiveTableByDefault": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def jvm_session(warehouse: str | os.PathLike[str]) -> Any:
    """A local Spark with Delta that knows the warehouse's tables. It logs to `spark.log` there."""
    _check_not_overwritten()
    with needs_extra("spark"):
        from delta import configure_spark_with_delta_pip
        from pyspark.errors import PySparkRuntimeError
        from pyspark.sql import SparkSession
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        hint = "Install Java 17, or use --engine embedded."
        raise fault(Code.SESSION_FAILED, "Spark needs Java, and there is none on the PATH.", hint)

    folder = Warehouse(warehouse)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    builder = SparkSession.builder.master("local[*]").appName("sparkforge")
    builder.config(map=_JVM_SETTINGS | _sized_settings(folder.root))
    log = folder.root / "spark.log"
    try:
        # The JVM keeps the streams that it starts with.
        with (
            log.open("wb") as file,
            redirected(STDOUT, to=file.fileno()),
            redirected(STDERR, to=file.fileno()),
        ):
            session = configure_spark_with_delta_pip(builder).getOrCreate()
    except PySparkRuntimeError as error:
        message = f"Spark could not start: {error}"
        raise fault(Code.SESSION_FAILED, message, f"The cause is in {log}.") from error
    folder.attach(session)
    return session


def _check_not_overwritten() -> None:
    """`pyspark-client`, of the `local` extra, installs its own files over those of `pyspark`."""
    from importlib.metadata import distributions

    full = next(iter(distributions(name="pyspark")), None)
    if full is None or not any(distributions(name="pyspark-client")):
        return
    import pyspark

    if pyspark.__version__ != full.version:
        message = f"pyspark-client {pyspark.__version__} has overwritten pyspark {full.version}."
        hint = (
            "Give the extras 'local' and 'spark' an environment each. To repair this one, "
            f"uninstall both packages and install pyspark=={full.version}."
        )
        raise fault(Code.SESSION_FAILED, message, hint)


def _sized_settings(root: Path) -> dict[str, Any]:
    """Spark's defaults are 200 partitions, which suits a cluster, and only 1 GB of heap."""
    return {
        "spark.sql.warehouse.dir": str(root),
        "spark.sql.shuffle.partitions": os.cpu_count() or 1,
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", "4g"),
    }


ENGINES: dict[str, Callable[[str | os.PathLike[str]], Any]] = {
    "embedded": embedded_session,
    "spark": jvm_session,
}


def start_session(engine: str, warehouse: str | os.PathLike[str]) -> Any:
    """A process can hold sessions of only one engine."""
    return ENGINES[engine](warehouse)
