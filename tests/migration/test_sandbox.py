"""`plan` and `parity` must leave every real table and file as it was."""

import builtins

import pytest

from etlantic.sdk import Scratch
from migration import plan
from migration.trials.bench import OURS, Bench
from tests.migration.commands import write
from tests.migration.support import contents, pipeline_source

embedded = pytest.mark.only("embedded")


@pytest.fixture
def real(spark, schema):
    """A schema whose table `clean` has the rows 10 and 11."""
    spark.sql(f"CREATE SCHEMA {schema}")
    spark.range(10, 12).write.format("delta").saveAsTable(f"{schema}.clean")
    return schema


@pytest.fixture
def attempt(spark, warehouse, tmp_path):
    def run(*parts):
        script = write(tmp_path / "job.py", f"HERE = {str(tmp_path)!r}\n", *parts)
        schemas = sorted(spark.catalog.listDatabases())
        before = contents(warehouse, tmp_path)
        with Bench(script, spark) as bench:
            trial = bench.trial(OURS, runs=True).trial
        assert contents(warehouse, tmp_path) == before
        assert sorted(spark.catalog.listDatabases()) == schemas
        return trial

    return run


def test_writes_go_to_a_copy_that_reads_by_name_then_see(attempt, real):
    trial = attempt(
        pipeline_source(real, run="run_incremental"),
        f"""\
        spark.range(20, 21).write.format("delta").mode("append").saveAsTable("{real}.clean")
        spark.sql("INSERT INTO {real}.clean VALUES (30)")
        assert spark.table("{real}.clean").count() == 7
        assert spark.sql("SELECT count(clean.id) FROM {real.upper()}.Clean").first()[0] == 7
        spark.sql("DROP SCHEMA {real} CASCADE")
        assert not spark.catalog.tableExists("{real}.clean")
        """,
    )
    assert (trial.error, trial.refusal) == (None, None)
    assert trial.pins == {f"{real}.clean": 0}
    assert trial.own_writes == [
        f"the table {real}.clean (job.py, line 9): redirected",
        f"the table {real}.clean (job.py, line 10): redirected",
        f"the schema {real}, to drop it (job.py, line 13): redirected",
    ]


@embedded
@pytest.mark.parametrize(
    ("code", "fate"),
    [
        ('rows.write.insertInto("{real}.clean")', "redirected"),
        ('rows.writeTo("{real}.clean").append()', "redirected"),
        ('rows.write.option("path", HERE + "/out").saveAsTable("{real}.outside")', "redirected"),
        ('spark.sql("USE SCHEMA {real}"); spark.sql("DELETE FROM clean")', "redirected"),
        ('spark.sql("DROP TABLE spark_catalog.{real}.clean")', "redirected"),
        ('spark.sql("CREATE TABLE {real}.more AS SELECT * FROM {real}.clean")', "redirected"),
        ('rows.write.parquet(HERE + "/out")', "blocked"),
        ('rows.write.format("delta").option("path", HERE + "/out").save()', "blocked"),
        ('spark.sql("VACUUM {real}.clean RETAIN 0 HOURS")', "blocked"),
        ('spark.sql("RESTORE TABLE {real}.clean TO VERSION AS OF 0")', "blocked"),
        ("spark.sql(f\"CREATE TABLE t (x int) USING delta LOCATION '{{HERE}}/t'\")", "blocked"),
        (
            'open(HERE + "/job.py", "a").write("#"); assert open(__file__).read()[-1] == "#"',
            "redirected",
        ),
        (
            'import os; os.makedirs(HERE + "/new"); rows.toPandas().to_csv(HERE + "/x.csv")',
            "redirected",
        ),
    ],
)
def test_a_scripts_own_write_is_contained_and_reported(attempt, spark, real, code, fate):
    trial = attempt("rows = spark.range(2)\n", code.format(real=real))
    assert (trial.error, trial.refusal) == (None, None)
    assert [text.rpartition(" (")[2] for text in trial.own_writes] == [f"job.py, line 3): {fate}"]
    assert spark.catalog.currentDatabase() == "default"


@embedded
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import os; os.remove(__file__)", "changes the file"),
        ("import shutil; shutil.rmtree(HERE, ignore_errors=True)", "changes the file"),
        (
            "import os\ntry: os.rename(__file__, HERE + '/x')\nexcept BaseException: pass",
            "changes the file",
        ),
        ("import subprocess; subprocess.run(['touch', HERE + '/x'])", "starts a program"),
        ("import sqlite3; sqlite3.connect(HERE + '/x.db')", "opens a database"),
        ("from deltalake import write_deltalake", "imports deltalake"),
        ("spark.range(1).toPandas().to_parquet(HERE + '/x')", "uses to_parquet"),
        ("spark._jvm.anything()", "uses _jvm"),
        ("dbutils.fs.rm(HERE)", "dbutils.fs"),
        ("spark.range(1).writeStream", "writes a stream"),
        (
            "from pyspark.sql import functions as F\nF.udf(lambda: open(HERE + '/x', 'w'))",
            "workers",
        ),
    ],
)
def test_what_cannot_be_contained_is_refused(attempt, code, words):
    refusal = attempt(code).refusal
    assert words in refusal
    assert "(job.py, line " in refusal


@embedded
def test_an_imported_module_is_screened_too(attempt, tmp_path):
    write(tmp_path / "helper.py", "def save(frame):\n    frame.write_parquet('x')\n")
    assert attempt("import helper").refusal == "It uses write_parquet (helper.py, line 2)."


@embedded
def test_temporary_files_are_the_scripts_to_use(attempt):
    trial = attempt("""\
        import tempfile
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile("w") as file:
            file.write("x")
            spark.range(2).write.parquet(folder + "/rows")
            assert spark.read.parquet(folder + "/rows").count() == 2
        """)
    assert (trial.error, trial.refusal, trial.own_writes) == (None, None, [])


def test_a_run_may_stage_its_rows_and_use_scratch_folders(attempt, real, monkeypatch):
    def use_scratch():
        with Scratch.temporary() as folder, Scratch.claim("anywhere"):
            (folder / "rows").write_text("1")

    monkeypatch.setattr(builtins, "use_scratch", use_scratch, raising=False)
    trial = attempt(pipeline_source(real, source="spark.range(1, 9).limit(5)"), "use_scratch()\n")
    assert (trial.error, trial.refusal, trial.own_writes) == (None, None, [])


@embedded
def test_logs_and_quarantines_stay_in_the_shadows(attempt, real):
    source = pipeline_source(real, source="spark.range(99).selectExpr('nullif(id, 0) AS id')")
    trial = attempt(
        source.replace("spark=spark,", "spark=spark, on_invalid='quarantine',"),
        f"""\
        from pipeline_builder import LogWriter
        log = LogWriter(spark, schema="{real}", table_name="log")
        log.create_table(report), log.append(report), log.optimize_table(), log.vacuum_table()
        assert log.get_table_info()["row_count"] == 4
        assert spark.table("{real}.raw_quarantine").count() == 1
        """,
    )
    assert (trial.error, trial.refusal, trial.own_writes) == (None, None, [])


def test_each_trial_reads_the_version_that_the_first_one_read(spark, real, tmp_path):
    script = write(
        tmp_path / "job.py",
        f"""\
        assert spark.table("{real}.clean").count() == 2
        assert spark.sql("SELECT c.id FROM {real}.clean c").count() == 2
        """,
    )
    with Bench(script, spark) as bench:
        bench.trial(OURS, runs=True)
        spark.range(5).write.format("delta").mode("append").saveAsTable(f"{real}.clean")
        assert bench.trial(OURS, runs=True).trial.error is None


@embedded
def test_plan_creates_nothing_and_leaves_the_session_as_it_was(spark, schema, warehouse, tmp_path):
    script = write(
        tmp_path / "job.py",
        f"""\
        spark.sql("CREATE SCHEMA {schema}")
        spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
        spark.range(1).createOrReplaceTempView("left_behind")
        """,
        pipeline_source(schema).replace('table_name="clean"', f'table_name="t", schema="{schema}"'),
        f'spark.table("{schema}.t").show()',
    )
    before = contents(warehouse)
    (review,) = plan(script, spark).reviews
    assert review.verdict == "planned"
    assert f"replace table {schema}.t" in review.plans[0]
    assert contents(warehouse) == before
    assert spark.conf.get("spark.sql.session.timeZone") == "UTC"
    assert not spark.catalog.tableExists("left_behind")
