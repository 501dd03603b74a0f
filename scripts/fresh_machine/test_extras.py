"""Each extra alone, and none: from the wheel, from a git URL (which gives the last commit), and
with the oldest versions that we ask for."""

import re
import tomllib

import pytest

from scripts.fresh_machine.machine import NAME, ROOT
from tests.support.postgres import postgres_server

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = sorted(PROJECT["optional-dependencies"])
EXAMPLES = {
    "arrow": ["check_csv.py"],
    "contracts": ["round_trip.py"],
    "delta": ["append_to_delta.py"],
    "local": ["README.md"],
    "openlineage": ["report_lineage.py"],
    "pandas": ["portable_step.py", "pandas"],
    "polars": ["portable_step.py", "polars"],
    "postgres": ["copy_postgres.py"],
    "prefect": ["run_on_prefect.py"],
    "sparkless": ["docs/sparkless.md"],
    "sql": ["portable_step.py", "sql"],
    "testing": ["conformance.py"],
}


def oldest(machine, extra):
    """A constraints file with the lowest versions that we ask for."""
    asked = [ROOT / "pyproject.toml", *([f"--extra={extra}"] if extra else [])]
    pins = machine.uv(
        "pip", "compile", "--python", machine.home, "--resolution=lowest-direct", *asked
    )
    return machine.script("oldest.txt", pins)


@pytest.fixture(scope="module")
def server():
    with postgres_server() as server:
        yield server


@pytest.fixture
def example(machine, server):
    def run(extra, check=True):
        if extra == "spark":
            return machine.run("sparkforge", "demo", "--engine", "spark", check=check)
        name, *arguments = EXAMPLES[extra]
        if extra == "postgres":
            database = server.new_database()
            database.sql("CREATE TABLE orders (id serial); INSERT INTO orders DEFAULT VALUES")
            arguments = [database.url]
        path = machine.page(name) if name.endswith(".md") else ROOT / "examples/extras" / name
        return machine.run("python", path, *arguments, check=check)

    return run


@pytest.fixture(params=["wheel", "git", "oldest"])
def install(request, machine, wheel):
    def install(extra=""):
        machine.create()
        url = f"git+{ROOT.as_uri()}" if request.param == "git" else wheel.as_uri()
        pins = ["--constraints", oldest(machine, extra)] if request.param == "oldest" else []
        machine.install(f"{NAME}[{extra}] @ {url}", *pins)

    return install


def named_extras(done):
    found = re.findall(r"Install the (.+?) extra", " ".join((done.stdout + done.stderr).split()))
    return set(re.findall(r"'(\w+)'", " ".join(found)))


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_alone_runs_its_example(machine, install, example, extra):
    install(extra)
    if extra == "openlineage":  # It brings no engine, as it serves any.
        assert named_extras(example(extra, check=False)) == {"arrow"}
        machine.install("pyarrow")
    example(extra)
    if extra == "spark":
        machine.main_job_on_spark()
    if extra == "local":
        machine.run("sparkforge", "demo")


def test_with_no_extra_the_commands_answer_and_each_example_names_its_extra(
    machine, install, example
):
    install()
    machine.run("sparkforge", "scan", ROOT / "examples/job", "--json")
    machine.run("etlantic", "--help")
    # That page imports the mock itself, and the others need only what they name.
    wanted = [extra for extra in EXTRAS if extra != "sparkless"]
    named = {extra: named_extras(example(extra, check=False)) for extra in wanted}
    assert {extra: names for extra, names in named.items() if extra not in names} == {}


def test_local_on_top_of_another_pyspark_runs_and_the_jvm_engine_says_what_it_lost(machine, wheel):
    machine.create()
    machine.install("pyspark==3.5.10", "delta-spark==3.3.3")
    machine.install(f"{wheel}[local]")
    machine.run("sparkforge", "demo")
    refused = machine.run("sparkforge", "demo", "--engine", "spark", check=False)
    assert "has overwritten pyspark 3.5.10" in " ".join(refused.stderr.split())


def test_airflow_needs_no_extra_of_its_own(machine, wheel):
    machine.create()
    machine.install("apache-airflow-core>=3.4,<4")
    machine.install(f"{wheel}[contracts,polars]")
    project = machine.folder / "airflow"
    project.mkdir()
    machine.run("python", machine.page("docs/orchestrators.md"), folder=project)
    for made in ("archive.parquet", "export.jsonl"):
        (project / made).unlink()
    flags = ["--to", "airflow", "--out", "dags", "--name", "orders"]
    machine.run("etlantic", "compile", "nightly_orders.py:job", *flags, folder=project)
    machine.run("airflow", "db", "migrate")
    machine.run("airflow", "dags", "test", "orders")
    assert len((project / "export.jsonl").read_text().splitlines()) == 2
