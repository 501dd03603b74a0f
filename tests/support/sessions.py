"""The Spark set-ups that the same tests run on. A process can hold only one of them."""

import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.requirements import require
from tests.support.serverless import serverless

ROOT = Path(__file__).parents[2]
JDBC_DRIVER = "org.postgresql:postgresql:42.7.4"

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
def classic(warehouse, settings=None):
    require(shutil.which("java"), "Spark on the JVM needs Java 17")
    from delta import configure_spark_with_delta_pip
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]")
    builder.config(map=JVM_SETTINGS | {"spark.sql.warehouse.dir": str(warehouse)})
    builder.config(map=settings or {})
    session = configure_spark_with_delta_pip(builder, [JDBC_DRIVER]).getOrCreate()
    yield session
    session.stop()


@contextmanager
def connect(warehouse):
    """A Spark 4 Connect server in a process of its own, which ends when its input is closed."""
    require(shutil.which("java"), "A Spark Connect server needs Java 17")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = Path(f"{warehouse}-connect.log")
    command = [sys.executable, "-m", "tests.support.sessions", str(warehouse), str(port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        log.open("wb") as errors,
        subprocess.Popen(command, cwd=ROOT, stderr=errors, **pipes) as server,
    ):
        if b"ready\n" not in server.stdout:
            raise RuntimeError(f"The Spark Connect server did not start:\n{log.read_text()}")
        with serverless(f"sc://127.0.0.1:{port}") as session:
            yield session


def _serve(warehouse, port):
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    with classic(warehouse, settings):
        print("ready", flush=True)
        sys.stdout = sys.stderr
        sys.stdin.read()


SETUPS = {"embedded": embedded, "classic": classic, "connect": connect}

if __name__ == "__main__":
    _serve(*sys.argv[1:])
