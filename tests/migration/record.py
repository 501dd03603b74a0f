"""Record the real SparkForge's side of our examples again, after a change to one of them.

SPARKFORGE_SRC=... python -m tests.migration.record    # needs PySpark 3.5 and Java
"""

import json
import shutil
import tempfile

from migration.trials import recordings
from migration.trials.bench import Bench
from migration.trials.libraries import Library
from tests.migration.support import FAULTS, ORDERS, RECORDINGS, SAME, SPARKFORGE_SRC, seed
from tests.support.sessions import classic


def reporting_builder(spark, schema):
    """With whichever library has the import names. Its second silver step fails."""
    from pipeline_builder import PipelineBuilder

    builder = PipelineBuilder(spark=spark, schema=schema, min_silver_rate=50, verbose=False)
    builder.with_bronze_rules(name="raw", rules={"id": ["not_null"]})
    builder.add_silver_transform(
        name="kept",
        transform=lambda spark, raw, _: raw,
        rules={"id": ["positive"]},
        table_name="kept",
    )
    return builder.add_silver_transform(
        name="broken", transform=lambda spark, raw, _: 1 / 0, rules={"id": []}, table_name="broken"
    )


def record(spark):
    library = Library.legacy(SPARKFORGE_SRC)
    seed(spark)
    shutil.rmtree(RECORDINGS, ignore_errors=True)
    for script in (ORDERS, SAME, FAULTS):
        with Bench(script, spark) as bench:
            recordings.save(bench.trial(library, runs=True), RECORDINGS / script.name)
    with library.importable(spark):
        pipeline = reporting_builder(spark, "dual").to_pipeline()
        report = pipeline.run_initial_load(bronze_sources={"raw": spark.range(4)})
    (RECORDINGS / "report.json").write_text(json.dumps(report.to_dict(), indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as warehouse, classic(warehouse) as session:
        record(session)
