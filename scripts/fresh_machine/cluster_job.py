"""Run a pipeline on two workers, and kill one while the table's files are being written.

It runs in an environment with the `spark` extra, and keeps its files in the working folder.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pyspark
from delta import configure_spark_with_delta_pip
from pipeline_builder import PipelineBuilder
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

HOST, ROWS = "127.0.0.1", 400_000
TABLE = Path("warehouse/shop.db/purchases")


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "Gave up waiting."
        time.sleep(0.01)


class Cluster(ExitStack):
    def __init__(self):
        super().__init__()
        with socket.create_server((HOST, 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"spark://{HOST}:{self.port}"
        self.workers = []

    def start(self):
        self._daemon("master.Master", "--port", self.port)
        wait_until(self._listening)
        self.add_worker()
        self.add_worker()

    def add_worker(self):
        size = ["--cores", 1, "--memory", "1g", "--work-dir", Path("work").resolve()]
        self.workers.append(self._daemon("worker.Worker", *size, self.url))

    def kill_worker(self):
        self._kill(self.workers.pop(0))

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def _daemon(self, name, *arguments):
        launcher = Path(pyspark.__file__).parent / "bin" / "spark-class"
        command = [launcher, f"org.apache.spark.deploy.{name}", "--host", HOST, "--webui-port", 0]
        with open("cluster.log", "ab") as log:
            # Its own process group holds its executor too, so both die as on a lost machine.
            process = subprocess.Popen(
                list(map(str, command + list(arguments))), stdout=log, stderr=log, process_group=0
            )
        self.callback(self._kill, process)
        return process

    def _kill(self, process):
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def session(url):
    settings = {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.jars.excludes": "io.unitycatalog:unitycatalog-client,"
        "io.unitycatalog:unitycatalog-hadoop",
        "spark.sql.warehouse.dir": Path("warehouse").resolve(),
        "spark.driver.host": HOST,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": 2,
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.ui.enabled": "false",
    }
    builder = SparkSession.builder.master(url).config(map=settings)
    return configure_spark_with_delta_pip(builder).getOrCreate()


def build(spark):
    """The README's pipeline, with a watermark and a random column."""
    builder = PipelineBuilder(spark=spark, schema="shop", verbose=False)
    builder.with_bronze_rules(name="events", rules={"user": ["not_null"]}, incremental_col="id")
    builder.add_silver_transform(
        name="purchases",
        source_bronze="events",
        transform=lambda spark, events, silvers: events.withColumn("token", F.expr("uuid()")),
        rules={"id": ["not_null"], "user": ["not_null"], "cents": ["positive"], "token": []},
        table_name="purchases",
        watermark_col="id",
    )
    return builder.to_pipeline()


def events(spark, rows):
    """Past the first load, one row in a hundred has no price."""
    cents = f"if(id >= {ROWS} AND id % 100 = 0, 0, 12) AS cents"
    return spark.range(0, rows, 1, 8).selectExpr("id", "sha2(string(id), 256) AS user", cents)


def losing_a_worker(spark, cluster, run):
    def files():
        return len(list(TABLE.glob("*.parquet")))

    def commits():
        return len(list(TABLE.glob("_delta_log/*.json")))

    executors = spark.sparkContext._jsc.sc().getExecutorMemoryStatus
    wait_until(lambda: executors().size() == 3)  # The driver counts as one.
    had_files, had_commits = files(), commits()

    def kill():
        wait_until(lambda: files() > had_files)
        cluster.kill_worker()
        assert commits() == had_commits, "The write had ended before the worker was killed."

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill)
        report = run().raise_for_errors()
        killing.result()
    assert (executors().size(), commits()) == (2, had_commits + 1)
    return report.silver_results["purchases"]["rows_written"]


def check(spark, expected):
    found = spark.sql("SELECT count(*), count(DISTINCT id), min(cents) FROM shop.purchases").first()
    assert tuple(found) == (expected, expected, 12), found
    assert [table.name for table in spark.catalog.listTables("shop")] == ["purchases"]
    print(f"Spark {spark.version} lost a worker, and the table has its {expected:,} rows once.")


def main():
    os.environ |= {
        "SPARK_LOCAL_IP": HOST,
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_SCALA_VERSION": "2.13" if pyspark.__version__ >= "4" else "2.12",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1",
        "PYSPARK_PYTHON": sys.executable,
    }
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))  # So the cluster ends too.
    with Cluster() as cluster:
        cluster.start()
        spark = cluster.enter_context(session(cluster.url))
        pipeline = build(spark)

        first, both = ({"events": events(spark, rows)} for rows in (ROWS, 2 * ROWS))
        assert losing_a_worker(spark, cluster, lambda: pipeline.run_initial_load(first)) == ROWS
        check(spark, ROWS)

        cluster.add_worker()
        added = losing_a_worker(spark, cluster, lambda: pipeline.run_incremental(both))
        assert added == ROWS - ROWS // 100
        check(spark, ROWS + added)


if __name__ == "__main__":
    main()
