"""`etlantic compile`, and the files that it writes."""

import ast
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from etlantic import Code, DiagnosticError, deploy, prefect_flow
from etlantic.cli import main
from etlantic.orchestration import Ticket
from tests.support.projects import Project, everywhere

ODD_NAMES = """
from etlantic import Graph, Pipeline, Sink, Source

NAMES = ["{{ 1 }}", "${var.a}", "$${{x}}", "'''\\nimport os", "finish", "Größe", "größe"]
NAMES += ["表", "../up"]
raw = Source(name="raw", asset="orders.csv")
sinks = [Sink(name=name, input=raw.result, asset=f"{n}.csv") for n, name in enumerate(NAMES)]
odd = Pipeline.from_graph(Graph("${workspace.host} {{secrets/a/b}} '''", [raw, *sinks]))
"""


def compile_(*flags, to="airflow", target="shop.py:Shop"):
    return CliRunner().invoke(main, ["compile", target, "--to", to, "--out", "out", *flags])


def written():
    return {path.name: path.read_text() for path in Path("out").iterdir()}


def job_in(files):
    import yaml

    (text,) = (text for name, text in files.items() if name.endswith(".yml"))
    (job,) = yaml.safe_load(text)["resources"]["jobs"].values()
    return job


@pytest.mark.parametrize("to", ["airflow", "databricks"])
def test_check_finds_drift_and_writes_nothing(project, to):
    assert compile_("--check", to=to).exit_code == 1
    assert not Path("out").exists()
    assert compile_(to=to).exit_code == 0
    before = written()
    assert compile_("--check", to=to).exit_code == 0
    drifted = compile_("--check", "--json", "--intent", "refresh", to=to)
    assert (drifted.exit_code, set(json.loads(drifted.stdout)["drift"].values())) == (
        1,
        {"changed"},
    )
    assert written() == before


def test_two_checkouts_give_the_same_bytes(tmp_path):
    found = []
    for name in ("laptop", "wörker"):
        with Project(tmp_path / name).entered():
            found.append([deploy("shop.py:Shop", to, out="x") for to in ("airflow", "databricks")])
    assert found[0] == found[1]


def test_deployments_share_a_folder(project):
    compile_()
    compile_("--name", "weekly", "--intent", "refresh")
    assert {"shop_dag.py", "weekly_dag.py"} <= written().keys()
    assert compile_("--check").exit_code == 0


def test_no_secret_is_written(project, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "planted-password")
    path = project.folder / "etlantic.toml"
    url = "s3://shop:${SHOP_PASSWORD}@127.0.0.1/ledger"
    path.write_text(path.read_text().replace("delta://ledger", url))
    assert compile_().exit_code == compile_(to="databricks").exit_code == 0
    assert "planted" not in "".join(written().values())


def test_names_stay_text(project):
    Path("odd.py").write_text(ODD_NAMES)
    (source,) = deploy("odd.py:odd", "airflow").values()
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    keys = [call.args[0].value for call in calls if getattr(call.func, "id", "") == "add"]
    assert len(set(keys)) == 11
    assert all(key.isascii() and f"_{key}".isidentifier() for key in keys)

    job = job_in(deploy("odd.py:odd", "databricks"))
    assert [task["task_key"] for task in job["tasks"]] == keys
    text = " ".join(each.get("description", "") + job["name"] for each in (job, *job["tasks"]))
    assert "$ {var.a}" in text
    assert "${" not in text and "{{" not in text


@pytest.mark.parametrize("options", [{"schedule": "0 0 3 * * ?"}, {"cluster": "0101-abc"}])
def test_the_job_is_what_the_databricks_sdk_describes(project, options):
    from databricks.sdk.service.jobs import JobSettings, RunIf

    job = job_in(deploy("shop.py:Shop", "databricks", timeout=90.5, options=options))
    settings = JobSettings.from_dict(job)
    assert settings.as_dict() == job  # The models drop each key and value that they do not know.
    assert settings.timeout_seconds == 91
    report = next(task for task in settings.tasks if task.task_key == "report")
    assert ([each.task_key for each in report.depends_on], report.run_if) == (
        ["checked"],
        RunIf.ALL_DONE,
    )
    assert report.existing_cluster_id == options.get("cluster")


def test_the_jobs_script_does_its_tasks(project, monkeypatch):
    compile_(to="databricks")
    job = job_in(written())
    monkeypatch.chdir("out")
    for task in (each["spark_python_task"] for each in job["tasks"]):
        filled = {"{{job.id}}-{{job.run_id}}": "7-1", "${workspace.file_path}": str(project.folder)}
        monkeypatch.setattr(
            sys, "argv", ["", *(filled.get(one, one) for one in task["parameters"])]
        )
        runpy.run_path(task["python_file"])
    assert project.tables() == everywhere(1, 2)


@pytest.mark.parametrize(
    ("flags", "status", "says"),
    [
        (["--to", "airflw"], 2, "Did you mean 'airflow'?"),
        (["--set", "schedul=@daily"], 2, "Did you mean 'schedule'?"),
        (["--to", "databricks", "--set", "schedule=0 3 * * *"], 2, "Quartz"),
        (["--to", "databricks", "--out", "../elsewhere"], 2, "PMPLAN130"),
        (["--set", "schedule=0 0 3 * * ?"], 2, "five fields"),
        (["--set", "schedule=daily"], 2, "@daily"),
        (["--intent", "weekly"], 2, "not a run intent"),
        (["--timeout", "0"], 2, "above 0"),
        (["--profile", "testing"], 1, "PMPROF001"),
    ],
)
def test_a_mistake_is_named(project, flags, status, says):
    result = compile_(*flags)
    assert (result.exit_code, says in result.output) == (status, True), result.output
    assert not Path("out").exists()


def test_a_plugin_adds_a_target(project, request):
    """The plugin is the one in the manual."""
    manual = (request.config.rootpath / "docs" / "orchestrators.md").read_text()
    package, metadata = Path("scripted"), Path("scripted-1.dist-info")
    for folder in (package, metadata):
        folder.mkdir()
    (package / "__init__.py").write_text(manual.split("```python")[-1].split("```")[0])
    (metadata / "METADATA").write_text("Name: scripted\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[etlantic.deployments]\nscript = scripted:write_script"
    )
    Path("pyproject.toml").write_text(
        '[project]\nname = "scripted"\n'
        'entry-points."etlantic.deployments".script = "scripted:write_script"'
    )
    assert CliRunner().invoke(main, ["manifest"]).exit_code == 0
    command = ["-m", "etlantic.cli", "compile", "shop.py", "--to", "script", "--out", "out"]
    subprocess.run([sys.executable, *command], check=True)
    subprocess.run([sys.executable, "out/shop_script.py", "monday"], check=True)
    assert project.tables() == everywhere(1, 2)


def test_a_flow_without_prefect_names_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect", None)
    with pytest.raises(DiagnosticError, match="'prefect' extra") as refusal:
        prefect_flow(Ticket("shop.py:Shop").job())
    assert refusal.value.diagnostics[0].code is Code.MISSING_EXTRA
