"""Whatever a reader is given, it gives a result or a coded error."""

import json

import pytest

from etlantic import (
    DiagnosticError,
    PipelinePlan,
    PipelineRunResult,
    load_contract,
    load_pipeline,
    to_documents,
)
from etlantic.backends.fake import FakeEngine
from etlantic.storage import Csv, Json, JsonLines
from etlantic.transform import read_transform_plan
from tests.support.fuzzing import coded, fuzzed, garbled, mutated
from tests.support.graphs import Bench, sink, source

pytestmark = pytest.mark.only("embedded")


def damaged(document, random):
    if random.random() < 0.2:
        return garbled(json.dumps(document).encode(), random)
    return json.dumps(mutated(document, random)).encode()


@pytest.fixture(scope="module")
def store():
    from tests.etlantic.documents import store

    return store


@pytest.fixture(scope="module")
def plan(store):
    return store.Store.plan().to_dict()


@fuzzed(150)
def test_plans(plan, random):
    if found := coded(PipelinePlan.from_json, damaged(plan, random)):
        assert len(found.fingerprint) == 64
        assert coded(found.explain) is not None


@pytest.fixture(scope="module")
def result():
    return Bench(source(), sink("out", "raw")).ok().to_dict()


@fuzzed(100)
def test_results(result, random):
    if found := coded(PipelineRunResult.from_json, damaged(result, random)):
        assert json.loads(found.to_json())["run_id"] == found.run_id


@pytest.fixture(scope="module")
def portable_plans(store):
    from tests.etlantic.transform import test_examples

    found = (getattr(each, "to_transform_plan", None) for each in vars(test_examples).values())
    return [
        plan for make in (*found, store.Total.to_transform_plan) if make and (plan := coded(make))
    ]


@fuzzed(200)
def test_portable_plans(portable_plans, random):
    if found := coded(read_transform_plan, damaged(random.choice(portable_plans), random)):
        assert len(found.fingerprint) == 64


@pytest.fixture(scope="module")
def documents(store, tmp_path_factory):
    from etlantic import Extract, Pipeline

    folder = tmp_path_factory.mktemp("documents")
    wide = type("Wide", (Pipeline,), {"rows": Extract[store.Everything](asset="rows")})
    for name, text in (to_documents(wide) | (texts := to_documents(store.Store))).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder, sorted(texts)


def damage_yaml(path, random):
    import yaml

    if random.random() < 0.2:
        return garbled(path.read_bytes(), random)
    return damaged(yaml.load(path.read_bytes(), yaml.CSafeLoader), random)


@fuzzed(25)
def test_contracts(documents, random):
    folder, _ = documents
    path = folder / random.choice(("damaged.yaml", "damaged.json"))
    path.write_bytes(damage_yaml(folder / "data/Everything.odcs.yaml", random))
    if found := coded(load_contract, path):
        assert isinstance(found.name, str)


@fuzzed(25)
def test_pipeline_documents(documents, random):
    folder, names = documents
    path = folder / random.choice([*names, *["pipeline.dpcs.yaml"] * 3])
    whole = path.read_bytes()
    try:
        path.write_bytes(damage_yaml(path, random))
        if found := coded(load_pipeline, folder):
            assert (coded(found.plan) is None) == bool(found.validate("local").errors)
    finally:
        path.write_bytes(whole)


ROWS = [{"a": 1, "b": "x", "c": "2024-01-31", "d": [1.5], "e": {"f": 2}}] * 3
SCHEMA = {"a": "int", "b": "string", "c": "timestamp"}


@fuzzed(150)
def test_data_files(tmp_path_factory, random):
    path, rows = tmp_path_factory.getbasetemp() / "damaged", mutated(ROWS, random)
    kind, text = random.choice(
        [
            (Csv, 'a,b,c,d\n1,"x\ny",31/01/2024,1.5\n"1,000",é,Feb 1 2024 3:15 PM,\n'),
            (Json, json.dumps(rows)),
            (JsonLines, "\n".join(map(json.dumps, rows))),
        ]
    )
    garble = kind is Csv or random.random() < 0.3
    path.write_bytes(garbled(text.encode(), random) if garble else text.encode())
    schema = random.choice((None, SCHEMA))
    found = coded(lambda: kind(path).read(FakeEngine(), schema=schema))
    assert not (found and schema) or set(schema) <= set(found[0])


def test_a_plan_names_what_is_wrong_with_it(plan):
    assert PipelinePlan.from_json("\ufeff" + json.dumps(plan)).to_dict() == plan
    for change, message in (
        ({"writes": "maybe"}, r"document: writes: Input should be a valid boolean[^\n]*$"),
        ({"units": plan["units"][::-1]}, "does not fit its other units"),
        ({"pipeline": "\ud800"}, "surrogates"),
    ):
        with pytest.raises(DiagnosticError, match=f"PMPLAN110.*{message}"):
            PipelinePlan.from_json(json.dumps(plan | change))
