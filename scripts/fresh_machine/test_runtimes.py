"""Open-source Spark and Delta, with the Python and the libraries of a Databricks runtime."""

import pytest

from scripts.fresh_machine.machine import ROOT

# Python, what the runtime ships that we or Spark use, and what our install may replace there.
RUNTIMES = {
    "15.4": (
        "3.11",
        "pyspark==3.5.0 delta-spark==3.2.0 pandas==1.5.3 numpy~=1.23.5 pyarrow~=14.0.1 "
        "pydantic~=1.10.6 typing-extensions~=4.10.0 click~=8.0.4 cloudpickle~=2.2.1 "
        "filelock~=3.13.4 pygments~=2.15.1 packaging~=23.2",
        {"pydantic", "typing-extensions"},
    ),
    "16.4": (
        "3.12",
        "pyspark==3.5.2 delta-spark==3.2.0 pandas==1.5.3 numpy~=1.26.4 pyarrow~=15.0.2 "
        "pydantic~=2.8.2 typing-extensions~=4.11.0 click~=8.1.7 cloudpickle~=2.2.1 "
        "filelock~=3.15.4 pygments~=2.15.1 setuptools~=74.0.0 packaging~=24.1",
        set(),
    ),
    "18": (
        "3.12",
        "pyspark==4.1.0 delta-spark==4.1.0 pandas~=2.2.3 numpy~=2.1.3 pyarrow~=21.0.0 "
        "pydantic~=2.10.6 typing-extensions~=4.12.2 click~=8.1.8 cloudpickle~=3.0.0 "
        "filelock~=3.17.0 pygments~=2.19.1 rich~=13.9.4 markdown-it-py~=2.2.0 deltalake~=1.1.4 "
        "packaging~=24.2",
        set(),
    ),
}


LIBRARY_LOANS = f"# MAGIC %run {ROOT / 'examples/notebook/library_loans'}"
SQL_SOURCE = """
import sqlalchemy
from pipeline_builder.sql_source import SqlAlchemySource, read_sql_source

source = SqlAlchemySource(engine=sqlalchemy.create_engine("sqlite://"), query="SELECT 7 AS n")
assert read_sql_source(source, spark).first().n == 7
"""


@pytest.fixture(params=RUNTIMES)
def runtime(request, machine):
    python, shipped, _ = RUNTIMES[request.param]
    machine.create(python)
    # pandas 1.5.3 has no wheel for Python 3.12, and does not build with the newest tools.
    tools = machine.script("build.txt", "setuptools<80\nnumpy==1.26.4\n")
    machine.install("pip", *shipped.split(), "--build-constraints", tools)
    return request.param


def replaced_by(machine, requirement):
    """Install with pip, as `%pip` does. Gives the packages whose version this changed."""
    before = machine.packages()
    machine.run("pip", "install", "--no-compile", requirement)
    after = machine.packages()
    return {name for name, version in before.items() if after.get(name) != version}


def test_our_install_keeps_the_runtimes_libraries(machine, wheel, runtime):
    assert replaced_by(machine, wheel) == RUNTIMES[runtime][2]
    assert replaced_by(machine, f"{wheel}[sql]") <= {"pyarrow", "typing-extensions"}
    machine.run("python", "-c", "import pyarrow; pyarrow.table({'n': [1]}).to_pandas()")
    machine.run("python", ROOT / "examples/extras/portable_step.py", "sql")


def test_the_jobs_run(machine, wheel, runtime):
    machine.install(wheel, "sqlalchemy")
    machine.main_job_on_spark(LIBRARY_LOANS, SQL_SOURCE)
