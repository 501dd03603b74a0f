import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PROGRAM = """
from typing import assert_type

from etlantic import Data, Extract, Input, Load, Output, OutputRef, Parameter, Pipeline
from etlantic import PipelineRunResult, QualityGate, Transformation, Unique

class Raw(Data):
    id: Unique[int]

class Clean(Data):
    id: int

class Tidy(Transformation):
    rows: Input[Raw]
    least: Parameter[int] = 1
    name: Parameter[str] = 2  # assignment
    result: Output[Clean]

@Tidy.implementation("fake")
def tidy(rows: list[int], least: int) -> list[int]:
    return rows

class Inner(Pipeline):
    raw: Extract[Raw] = Extract(asset="raw")
    tidied = Tidy.step(rows=raw.result, least=2)
    checked = QualityGate(input=tidied.result, contract=Clean)
    out = Load[Clean](input=checked.valid, asset="out")
    wrong = Load(input=tidied.reslt, asset="out")  # attr-defined
    frame = Load(input=[1], asset="out")  # arg-type

assert_type(Raw(id=1).id, int)
assert_type(tidy([1], 2), list[int])
assert_type(Inner.raw.result, OutputRef[Raw])
assert_type(Inner.tidied.result, OutputRef[Clean])
assert_type(Inner.checked.valid, OutputRef[Clean])
assert_type(Inner.subpipeline().tidied.result, OutputRef[Clean])
assert_type(Inner.run(profile="local"), PipelineRunResult)
assert_type(Pipeline.from_graph(Inner.graph).run(), PipelineRunResult)
mixed: OutputRef[Raw] = Inner.tidied.result  # assignment
Inner.run(profile=3)  # arg-type
"""


def test_mypy_sees_the_types(monkeypatch, tmp_path):
    mypy = pytest.importorskip("mypy.api", reason="mypy is among the development tools")
    monkeypatch.chdir(ROOT)
    (path := tmp_path / "program.py").write_text(PROGRAM)
    report, _, _ = mypy.run([str(path)])
    found = re.findall(r"(?m)program.py:(\d+): error: .*\[([\w-]+)\]$", report)
    lines = enumerate(PROGRAM.splitlines(), start=1)
    assert found == [(str(at), line.partition("# ")[2]) for at, line in lines if "# " in line]
