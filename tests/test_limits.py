"""Past a limit, the refusal is coded and needs little memory or processor time.

One child process reads every input below, each under its own caps.
"""

import json
import os
import re
import subprocess
import sys
import zipfile
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

import etlantic
import migration
from etlantic.backends.fake import FakeEngine
from etlantic.diagnostics import limits
from etlantic.history import JsonLinesHistory
from etlantic.sdk import resolve_asset
from etlantic.transform import read_transform_plan
from migration.loading import load_script
from migration.review.acceptance import read_acceptances
from sparkforge_compat import embedded_session
from tests.support.graphs import source

pytestmark = pytest.mark.only("embedded")

ROOT = Path(__file__).parents[1]
MIB = 2**20
MEMORY, SECONDS = 768 * MIB, 20
DEEP = "[" * 200_000 + "]" * 200_000
DEEPER, LARGER = "nests deeper than 300 levels", "is larger than"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(40))
STACKED = "a0: &a0 1\n" + "".join(
    f"a{n + 1}: &a{n + 1} {'[' * 200}*a{n}{']' * 200}\n" for n in range(20)
)
HUGE = 4096 * MIB
"""In place of a text: a file of this many zeros, which takes no room on disk."""


def rows(path):
    return resolve_asset(str(path)).read(FakeEngine())


def history(path):
    return JsonLinesHistory(path).recent()


def plan(path):
    return etlantic.PipelinePlan.from_json(path.read_bytes())


def portable(path):
    return read_transform_plan(path.read_bytes())


def profile(path):
    return etlantic.load_profile("local" if path.suffix == ".toml" else path)


def scanned(path):
    files = migration.scan(path).files
    return " ".join(f"{found.code}: {found.message}" for file in files for found in file.findings)


def packed(path, copies=1, stated=None):
    with zipfile.ZipFile("team.dbc", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(copies):
            archive.write(path, f"{number}.python")
            archive.filelist[-1].file_size = stated or archive.filelist[-1].file_size
    return scanned("team.dbc")


def chained(read, times, length, path):
    """Each notebook runs the next."""
    for number in range(length):
        cells = [f"# MAGIC %run ./n{number + 1}"] * times if number < length - 1 else ["x = 1"]
        Path(f"n{number}.py").write_text(notebook(cells))
    return read(path)


def notebook(cells):
    return "# Databricks notebook source\n" + "\n# COMMAND ----------\n".join(cells)


def graph(_):
    nodes = [source(f"n{number}") for number in range(limits.GRAPH_NODES.most + 1)]
    etlantic.Pipeline.from_graph(etlantic.Graph("wide", nodes)).plan()


def rule(path):
    from pipeline_builder import PipelineBuilder

    spark = embedded_session(path.parent / "warehouse")
    builder = PipelineBuilder(spark=spark, schema="limits", verbose=False)
    builder.with_bronze_rules(name="raw", rules={"id": [path.read_text()]})


contract, RUNS = etlantic.load_contract, notebook(["# MAGIC %run ./n0"])
CASES = {
    "large.yaml": (contract, HUGE, f"PMDATA011: .* {LARGER} 4 MiB"),
    "deep.yaml": (contract, f"a: {DEEP}", f"PMDATA011: .* {DEEPER}"),
    "crowded.yaml": (contract, f"a: [{'1,' * MIB}]", "PMDATA011: .* more than 500,000 values"),
    "aliases.yaml": (contract, LAUGHS, "PMDATA011: .* aliases for over 100,000 values"),
    "long_alias.yaml": (contract, f"a: &a {'x' * MIB}\nb: [{'*a,' * 9999}]", "aliases for over"),
    "endless_alias.yaml": (contract, "a: &a [*a]", "aliases for over"),
    "deep_by_alias.yaml": (contract, STACKED, DEEPER),
    "deep_contract.json": (contract, DEEP, f"PMDATA011: .* {DEEPER}"),
    "large/etlantic.toml": (profile, HUGE, "PM.* over the limit of 1,048,576 bytes"),
    "deep/etlantic.toml": (profile, f"a = {DEEP}", f"PMDATA011: .* {DEEPER}"),
    "dotted/etlantic.toml": (profile, "a." * 400_000 + "a = 1", f"PMDATA011: .* {DEEPER}"),
    "deep_profile.json": (profile, DEEP, f"PMDATA011: .* {DEEPER}"),
    "large_accept.toml": (read_acceptances, HUGE, f"PMDATA011: .* {LARGER} 1 MiB"),
    "dotted_accept.toml": (read_acceptances, "[" + '"a".' * 200_000 + "a]", DEEPER),
    "large_plan.json": (plan, 65 * MIB, f"PMDATA011: .* {LARGER} 64 MiB"),
    "deep_plan.json": (plan, DEEP, f"PMDATA011: .* {DEEPER}"),
    "barely_deep_plan.json": (plan, "[" * 301 + "]" * 301, DEEPER),
    "large_portable.json": (portable, 9 * MIB, f"PMXFORM003: .* {LARGER} 8 MiB"),
    "deep_portable.json": (portable, DEEP, "PMXFORM003: .* 256 levels"),
    "long_portable.json": (portable, json.dumps({"actions": [{}] * 10_001}), "10,000 actions"),
    "large_history.jsonl": (history, HUGE, "PM.* Line 1 .* over the limit"),
    "deep_history.jsonl": (history, DEEP, f"PMDATA011: Line 1 .* {DEEPER}"),
    "graph": (graph, "", "PMDATA011: .* more than 20,000 nodes"),
    "long_header.csv": (rows, HUGE, "PMDATA903: .* too long to be a header"),
    "wide.csv": (rows, "a," * 30_000, "PMDATA011: .* more than 20,000 columns"),
    "long_row.jsonl": (rows, HUGE, "PMDATA011: .* a row that is larger than 64 MiB"),
    "deep_rows.json": (rows, DEEP, "PMDATA011: .* deeper than 32 levels"),
    "deep_value.jsonl": (rows, '{"a":' * 35 + "1" + "}" * 35, "deeper than 32 levels"),
    "large.ipynb": (load_script, HUGE, f"PMDATA011: .* {LARGER} 100 MiB"),
    "deep.ipynb": (scanned, DEEP, f"PMDATA011: .* {DEEPER}"),
    "long.py": (scanned, "x = 1\n" * MIB, "PMDATA011: .* more than 4 MiB of code"),
    "nested.py": (load_script, "x = " + "-" * 100_000 + "1", "PMCMD902: .* nested more deeply"),
    "cells.py": (load_script, notebook(["1"] * 50_000), "PMDATA011: .* more than 10,000 cells"),
    "magics.py": (scanned, notebook(["# MAGIC %pip x\n" * 99_999]), "more than 10,000 cells"),
    "doubling.py": (partial(chained, load_script, 2, 40), RUNS, "more than 10,000 cells"),
    "doubling/scan.py": (
        partial(chained, lambda path: scanned(path.parent), 2, 13),
        RUNS,
        "more than 10,000 cells",
    ),
    "chain.py": (partial(chained, load_script, 1, 60), RUNS, "PMDATA011: .* deeper than 50"),
    "large_member": (packed, 101 * MIB, f"PMDATA011: .* {LARGER} 100 MiB"),
    "understated_member": (partial(packed, stated=9), 9 * MIB, "PMCMD901"),
    "deep_member": (packed, DEEP, f"PMDATA011: .* {DEEPER}"),
    "large_archive": (partial(packed, copies=30, stated=99 * MIB), "", "more than 2048 MiB"),
    "long_rule": (rule, f"id IN ({'1,' * MIB}1)", "PMDATA011: .* longer than 250,000"),
    "bracketed_rule": (rule, "(" * 9999 + "id" + ")" * 9999, "PMDATA011: .* deeper than 250"),
    "chained_rule": (rule, "id = 1 OR " * 9999 + "true", "PMDATA011: .* deeper than 250"),
    "negated_rule": (rule, "NOT " * 9999 + "true", "PMDATA011: .* deeper than 250"),
    "open_rule": (rule, "(" * 99 + "id", "a bracket is never closed"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("The caps are Linux's.")
    # Allocators that reserve address space in advance would count against the cap.
    frugal = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "2"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.test_limits", str(tmp_path_factory.mktemp("limits"))],
        cwd=ROOT,
        env=os.environ | frugal,
        capture_output=True,
        text=True,
    )
    lines = (line.partition("\t") for line in done.stdout.splitlines())
    return {name: said for name, _, said in lines}, f"exit {done.returncode}: {done.stderr[-2000:]}"


@pytest.mark.parametrize("name", CASES)
def test_an_input_past_a_limit_is_refused_under_the_caps(refusals, name):
    said, ending = refusals
    assert re.search(CASES[name][2], said.get(name, "")), said.get(name, ending)


def test_the_page_states_every_limit():
    page = (ROOT / "docs/limits.md").read_text()
    found = {name: one for name, one in vars(limits).items() if isinstance(one, limits.Limit)}
    stated = re.findall(r"(?m)^\| `(\w+)` \| ([^|]+) \|", page)
    assert dict(stated) == {name: str(limit) for name, limit in found.items()}


def cap(memory, seconds):
    """Allow this much more than has been used so far."""
    import resource

    pages = int(Path("/proc/self/statm").read_text().split()[0])
    for kind, most in (
        (resource.RLIMIT_AS, pages * resource.getpagesize() + memory),
        (resource.RLIMIT_CPU, int(sum(os.times()[:2])) + seconds),
    ):
        resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))


def main(folder):
    embedded_session(Path(folder, "warehouse")).range(1).collect()
    for warm in ("etlantic.documents", "etlantic.storage", "etlantic.transform.dtcs.reader"):
        import_module(warm)
    for name, (read, content, _) in CASES.items():
        (path := Path(folder, name)).parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else "")
        if isinstance(content, int):
            os.truncate(path, content)
        os.chdir(path.parent)
        cap(MEMORY, SECONDS)
        try:
            said = read(path)
        except Exception as error:  # noqa: BLE001 - the test judges it
            said = f"{type(error).__name__} {error}"
        path.unlink()
        print(name, str(said)[:500].replace("\n", " "), sep="\t", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
