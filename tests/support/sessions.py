"""The Spark set-ups that the same tests run on. A process can hold only one of them."""

import shutil
from contextlib import contextmanager

from tests.support.requirements import require

JVM_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.jars.excludes": "io.unitycatalog:unitycatalog-client,"
    "io.unitycatalog:unitycatalog-hadoop",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.sql.session.timeZone": "UTC",
    # The rest only makes tiny tables quick.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseParallelGC "
    "-XX:ReservedCodeCacheSize=512m",
    "spark.sql.shuffle.partitions": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.codegen.cache.maxEntries": "5000",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


@contextmanager
def embedded(warehouse):
    from sparkforge_compat import embedded_session

    session = embedded_session(warehouse)
    session.conf.set("spark.sql.session.timeZone", "UTC")
    yield session
    session.stop()


@contextmanager
def classic(warehouse):
    require(shutil.which("java"), "Spark on the JVM needs Java 17")
    from delta import configure_spark_with_delta_pip
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]")
    builder.config(map=JVM_SETTINGS | {"spark.sql.warehouse.dir": str(warehouse)})
    session = configure_spark_with_delta_pip(builder).getOrCreate()
    yield session
    session.stop()


SETUPS = {"embedded": embedded, "classic": classic}
