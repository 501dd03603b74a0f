"""A Spark Connect client that refuses what Databricks serverless refuses."""

import re
import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

SETTABLE = {
    "spark.databricks.execution.timeout",
    "spark.sql.ansi.enabled",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.legacy.timeParserPolicy",
    "spark.sql.session.timeZone",
    "spark.sql.shuffle.partitions",
}
# Connect itself refuses `sparkContext`, `_jvm` and `rdd`.
FRAME_METHODS = (
    "cache",
    "checkpoint",
    "createGlobalTempView",
    "createOrReplaceGlobalTempView",
    "localCheckpoint",
    "persist",
    "unpersist",
)
CATALOG_METHODS = ("cacheTable", "clearCache", "isCached", "refreshTable", "uncacheTable")
STATEMENTS = re.compile(r"\s*(CACHE|UNCACHE|CLEAR\s+CACHE|REFRESH|SET|RESET)\b", re.IGNORECASE)


@contextmanager
def serverless(address):
    from pyspark.errors import AnalysisException
    from pyspark.sql import SparkSession
    from pyspark.sql.connect.catalog import Catalog
    from pyspark.sql.connect.conf import RuntimeConf
    from pyspark.sql.connect.dataframe import DataFrame
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    def refusing(name):
        def refuse(*args, **kwargs):
            raise AnalysisException(f"[NOT_SUPPORTED_WITH_SERVERLESS] {name} is not supported.")

        return refuse

    def limited(method):
        def call(self, key, *args, **kwargs):
            own = sys._getframe(1).f_globals["__name__"].startswith("pyspark.")
            if key not in SETTABLE and not own:
                raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] {key} is not available.")
            return method(self, key, *args, **kwargs)

        return call

    def sql(self, sqlQuery, *args, plain=ConnectSession.sql, **kwargs):
        if found := STATEMENTS.match(sqlQuery):
            refusing(found[1])()
        return plain(self, sqlQuery, *args, **kwargs)

    changes = [
        *((DataFrame, name, refusing(name)) for name in FRAME_METHODS),
        *((Catalog, name, refusing(name)) for name in CATALOG_METHODS),
        *((RuntimeConf, n, limited(getattr(RuntimeConf, n))) for n in ("get", "set", "unset")),
        (ConnectSession, "sql", sql),
    ]
    with ExitStack() as stack:
        session = SparkSession.builder.remote(address).getOrCreate()
        stack.callback(session.stop)
        for change in changes:
            stack.enter_context(patch.object(*change))
        yield session
