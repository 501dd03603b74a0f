import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from migration.cli import COMMANDS, main
from tests.migration.commands import PIPELINE, run_here, sparkforge, write
from tests.support.requirements import require

OWN_SESSION = """
    from delta import *
    from delta.tables import DeltaTable
    from pyspark.sql import SparkSession

    builder = (
        SparkSession.builder.appName("mine").master("local[7]")
        .config("spark.driver.memory", "900g")
        .config("spark.sql.warehouse.dir", "elsewhere")
        .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
        .config("spark.sql.session.timeZone", "Asia/Tokyo")
    )
    mine = configure_spark_with_delta_pip(builder).getOrCreate()
    assert mine is spark
    mine.sparkContext.setLogLevel("WARN")
    mine.sparkContext.stop()
    mine.stop()
    assert SparkSession.builder.getOrCreate().range(3).count() == 3
    assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"
    spark.conf.set("spark.sql.session.timeZone", "UTC")
"""


def test_help_lists_every_command_and_imports_none():
    code = (
        "import sys; from migration.cli import main; main(['--help'], standalone_mode=False);"
        "print({'etlantic', 'pyspark', 'rich', 'pydantic'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert all(f"\n  {name} " in printed for name in COMMANDS)
    assert printed.endswith("set()\n")


def test_help_for_a_subcommand_loads_no_library_but_click():
    code = (
        "import sys; from migration.cli import main, COMMANDS;"
        "[main([name, '--help'], standalone_mode=False) for name in COMMANDS];"
        "print({'pyspark', 'rich', 'pydantic', 'sparkforge_compat.builder'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_offers_json(name):
    assert "--json" in CliRunner().invoke(main, [name, "--help"]).output


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["walk"], "walk"),
        (["run", "absent.py"], "absent.py"),
        (["run", __file__, "--engine", "flink"], "flink"),
        (["run", __file__, "--param", "day"], "'day' is not NAME=VALUE"),
        (["demo", "--warehouse", __file__], "is a file"),
    ],
)
def test_wrong_use_exits_2(arguments, named):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 2
    assert named in result.output


def test_the_demo_runs_twice_to_the_same_result(tmp_path):
    shown = sparkforge("demo", cwd=tmp_path)
    assert shown.returncode == 0, shown.stderr
    assert "Running priced_trips" in shown.stderr
    assert "Traceback" not in shown.stderr
    assert "Central Station" in shown.stdout

    again = json.loads(sparkforge("demo", "--json", cwd=tmp_path).stdout)
    assert [run["mode"] for run in again["runs"]] == ["initial", "incremental"]
    for run in again["runs"]:
        step = run["silver_results"]["priced_trips"]
        assert step["rows_written"] > 0
        assert step["validation_rate"] < 100
        row = rf"priced_trips +silver +completed +{step['rows_written']:,} +99\.\d% +[\d.]+ s"
        assert re.search(row, shown.stdout)


def test_a_failed_run_exits_1_though_the_script_ignores_it(tmp_path):
    write(tmp_path / "job.py", PIPELINE, "load('shop', [1, -2])\nload('shop', [1, 2])")
    done = sparkforge("run", "job.py", cwd=tmp_path)
    assert done.returncode == 1
    assert re.search(r"\[bold\]clean +silver +failed +50\.0%", done.stdout)
    assert "min_silver_rate" in done.stdout
    assert "Initial run completed" in done.stdout


def test_json_stands_alone_on_standard_output(tmp_path):
    script = "import os, sys\nprint(sys.argv[1:])\nos.write(1, b'native')\nsys.exit(3)"
    write(tmp_path / "job.py", script)
    done = sparkforge("run", "job.py", "--json", "--param", "dya=1", "--", "-x", cwd=tmp_path)
    assert done.returncode == 1
    assert json.loads(done.stdout)["error"] == "The script exited with 3."
    assert all(text in done.stderr for text in ("['-x']", "native", "parameter 'dya'"))


def test_bad_python_starts_no_session(tmp_path):
    script = write(tmp_path / "job.py", "x = 1\ndef broken(:\n")
    result = CliRunner().invoke(main, ["run", str(script), "--warehouse", str(tmp_path / "w")])
    assert result.exit_code == 1
    assert 'job.py", line 2' in result.output
    assert not (tmp_path / "w").exists()


@pytest.mark.only("embedded", "classic")
def test_a_script_that_builds_and_stops_its_own_session_gets_ours(spark, tmp_path):
    assert run_here(write(tmp_path / "job.py", OWN_SESSION), spark).error is None
    assert "stop" not in vars(spark)


@pytest.mark.only("embedded")
class TestScripts:
    def test_an_error_shows_only_the_users_lines(self, spark, tmp_path):
        write(tmp_path / "reading.py", "def read(spark):\n    spark.table('no.such').count()\n")
        script = write(tmp_path / "job.py", "from reading import read\n\nread(spark)\n")
        error = run_here(script, spark).error
        frames = re.findall(r'File ".*/(\w+\.py)", line (\d+)', error)
        assert frames == [("job.py", "3"), ("reading.py", "2")]

    def test_an_error_shows_no_password(self, spark, tmp_path):
        script = write(tmp_path / "job.py", "raise OSError('db://me:' + 'hun' + 'ter2@host')")
        assert "hunter2" not in run_here(script, spark).error

    def test_it_runs_as_the_main_program(self, spark, tmp_path, capsys):
        script = """
            import dataclasses, pickle, sys
            from pyspark.sql.functions import udf

            @dataclasses.dataclass
            class Rate:
                factor: "int"

            if __name__ == "__main__":
                rate = pickle.loads(pickle.dumps(Rate(21)))
                display(spark.range(2, 3).select(udf(lambda n: n * rate.factor, "int")("id")))
                sys.exit(0)
        """
        before = sys.modules["__main__"], list(sys.argv), list(sys.path)
        assert run_here(write(tmp_path / "job.py", script), spark).error is None
        assert "|42" in capsys.readouterr().out
        assert (sys.modules["__main__"], sys.argv, sys.path) == before

    def test_an_rdd_points_to_the_other_engine(self, spark, tmp_path):
        script = write(tmp_path / "job.py", "spark.sparkContext.parallelize([1])")
        assert re.search("PMCMD904.*parallelize.*--engine spark", run_here(script, spark).error)


@pytest.mark.spark
@pytest.mark.only("classic")
def test_the_jvm_engine_reopens_the_warehouse(tmp_path, monkeypatch):
    require(shutil.which("java"), "Spark on the JVM needs Java 17")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # It starts sooner.
    import pyarrow as pa
    from deltalake import DeltaTable, write_deltalake

    table = tmp_path / "lake" / "shop.db" / "clean"
    write_deltalake(table, pa.table({"id": [1, 2]}))
    write(tmp_path / "job.py", PIPELINE, OWN_SESSION, "load('shop', [1, 2, 3], 'run_incremental')")
    options = ["--engine", "spark", "--warehouse", "lake", "--json"]
    done = sparkforge("run", "job.py", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    [run] = json.loads(done.stdout)["runs"]
    assert run["metrics"]["total_rows_written"] == 1
    assert sorted(pa.table(DeltaTable(table).scan())["id"].to_pylist()) == [1, 2, 3]


def test_a_terminal_gets_a_bar_that_ctrl_c_clears(tmp_path):
    import pexpect

    script = PIPELINE.replace("silvers: raw", "silvers: print('waiting') or time.sleep(30) or raw")
    write(tmp_path / "job.py", "import time\n", script, "load('shop', [1])")
    arguments = ["-m", "migration", "run", "job.py"]
    settings = os.environ | {"TERM": "xterm"}
    with pexpect.spawn(sys.executable, arguments, cwd=tmp_path, env=settings, timeout=60) as child:
        child.expect("waiting")
        child.expect_exact("[bold]clean")
        child.sendintr()
        rest = child.read().decode()
    assert child.exitstatus == 1
    assert "Initial run cancelled" in rest
    assert "\x1b[?25h" in rest  # The cursor is back.
    assert "Traceback" not in rest
    assert not (tmp_path / "warehouse" / "shop.db" / "clean").exists()
