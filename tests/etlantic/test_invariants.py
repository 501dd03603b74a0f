"""The ten rules that the architecture rests on, one test each."""

import runpy
from dataclasses import replace

import pytest
from pydantic import Field

from etlantic import (
    Code,
    Data,
    DiagnosticError,
    Extract,
    Input,
    Load,
    Output,
    Parameter,
    PersistencePolicy,
    Pipeline,
    Profile,
    Resource,
    RetryPolicy,
    Secret,
    Transformation,
    WriteIntent,
)
from tests.support.graphs import Bench, codes, ids, memory, sink, source, step

ROWS = [{"id": 1, "amount": 5}, {"id": 2, "amount": None}, {"id": 3, "amount": 50}]


class Order(Data):
    id: int = Field(gt=0)
    amount: int | None


class KeepLarge(Transformation):
    orders: Input[Order]
    least: Parameter[int] = 10
    result: Output[Order]


@KeepLarge.portable
def keep_large(orders, least):
    return orders.filter(~(orders["amount"] < least))  # Null is neither small nor large.


class Orders(Pipeline):
    raw = Extract[Order](asset="raw")
    large = KeepLarge.step(orders=raw.result)
    out = Load(input=large.result, asset="out")


def bound(rows=ROWS, template=Profile, **settings):
    return template(**{"assets": {"raw": memory(rows), "out": memory()}, **settings})


def documents(pipeline, folder):
    from etlantic import generate
    from etlantic.generation.folder import update

    update(folder, files := generate(pipeline), ".generated.json")
    return files


def test_1_importing_a_pipeline_never_executes_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("id\n1\n")
    (tmp_path / "job.py").write_text(
        "from typing import Any\n"
        "from etlantic import *\n"
        "calls = []\n"
        "class Same(Transformation):\n"
        "    rows: Input[Any]\n"
        "    result: Output[Any]\n"
        "@Same.implementation('polars')\n"
        "def same(rows):\n"
        "    calls.append(rows)\n"
        "    return rows\n"
        "class Job(Pipeline):\n"
        "    raw = Extract(asset='in.csv')\n"
        "    same = Same.step(rows=raw.result)\n"
        "    out = Load(input=same.result, asset='out.csv')\n"
    )

    module = runpy.run_path("job.py")

    assert (module["calls"], (tmp_path / "out.csv").exists()) == ([], False)
    module["Job"].run().raise_for_errors()
    assert (len(module["calls"]), (tmp_path / "out.csv").exists()) == (1, True)


def test_2_planning_never_materializes_user_data(monkeypatch):
    profile, touched = bound(), []
    for method in ("read", "exists", "version", "open"):
        monkeypatch.setattr(type(memory()), method, lambda *_, **__: touched.append(True))
    monkeypatch.setattr(Profile, "start_engine", lambda *_: touched.append(True))

    assert Orders.validate(profile).valid
    assert Orders.plan(profile).explain().critical_path[-1] == "out"
    assert touched == []


@pytest.mark.parametrize("engine", ["polars", "pandas", "sql"])
def test_3_profiles_do_not_redefine_portable_semantics(engine):
    for template in (Profile.development, Profile.testing, Profile.production):
        profile = bound(ROWS, template, engine=engine, plugin_allowlist=["sparkforge-etlantic"])
        Orders.run(profile).raise_for_errors()
        assert profile.assets["out"].rows() == [{"id": 3, "amount": 50}]
        assert (
            Orders.plan(profile)["large"].portable.fingerprint == KeepLarge.portable_fingerprint()
        )


def test_4_plugins_preserve_logical_meaning_or_planning_fails(monkeypatch):
    class Merging(Orders):
        out = Load(input=Orders.large.result, asset="out", write=WriteIntent.merge(["id"]))

    profile = bound()
    assert Merging.validate(profile).valid
    engine, store = profile.engine_class(), profile.assets["out"]
    monkeypatch.setattr(engine, "operations", engine.operations - {"gt"})
    monkeypatch.setattr(store, "write_modes", store.write_modes - {"merge"})

    with pytest.raises(DiagnosticError) as raised:
        Merging.run(profile)

    assert {Code.UNSUPPORTED_OPERATION, Code.UNSUPPORTED_WRITE} <= set(codes(raised.value))
    assert not store.exists(None)


def test_5_generated_artifacts_derive_from_validated_models(tmp_path):
    class Misspelt(Orders):
        large = KeepLarge.step(orders=Orders.raw.result, lest=1)

    with pytest.raises(DiagnosticError) as raised:
        documents(Misspelt, tmp_path)

    assert raised.value.diagnostics == Misspelt.validate().errors
    assert list(tmp_path.iterdir()) == []
    assert documents(Orders, tmp_path / "a") == documents(Orders, tmp_path / "b")


def test_6_resolved_secrets_never_enter_portable_artifacts(tmp_path, monkeypatch):
    """test_secrets.py looks in every other place too."""

    class Fetch(Transformation):
        orders: Input[Order]
        key: Resource[str]
        result: Output[Order]

    class Fetching(Orders):
        large = Fetch.step(orders=Orders.raw.result)
        out = Load(input=large.result, asset="out")

    seen = []
    Fetch.implementation("polars")(lambda orders, key: seen.append(key) or orders)
    monkeypatch.setenv("SHOP_KEY", "planted-in-invariant-six")
    profile = bound(resources={"key": Secret.from_env("SHOP_KEY")})

    result = Fetching.run(profile)

    portable = [Fetching.plan(profile).to_json(), profile.to_json(), result.to_json()]
    assert seen == ["planted-in-invariant-six"]
    assert seen[0] not in "".join([*portable, *documents(Fetching, tmp_path).values()])


def test_7_physical_optimization_retains_logical_identity():
    plan, result = Orders.plan(bound()), Orders.run(bound())
    (fused,) = [unit for unit in plan.units if unit.kind == "compute" and "large" in unit.nodes]

    assert fused.nodes == ("large", "large:result", "out")
    assert [step.name for step in result.steps] == [node.name for node in Orders.graph.nodes]
    assert {result[name].unit for name in fused.nodes} == {fused.id}
    assert result["large:result"].validation.evaluated_records == 1
    assert result["out"].materialization.rows == 1


@pytest.mark.parametrize("failures", [0, 1, 2], ids=["succeeds", "is retried", "fails"])
def test_8_sync_and_async_implementations_behave_alike(failures):
    def observed(is_async):
        errors, events = [ValueError("not yet")] * failures, []

        def plain(rows):
            if errors:
                raise errors.pop()
            return rows

        async def awaited(rows):
            return plain(rows)

        retry = RetryPolicy(attempts=2, backoff="none", retry_on={"permanent"})
        work = step("work", "raw", awaited if is_async else plain, retry=retry)
        bench = Bench(source(), work, sink("out", "work"), concurrency=1, consumers=[events.append])
        result = bench.run()
        return (
            result.success and ids(bench.out),
            [(step.status, step.attempts) for step in result.steps],
            [(found.code, found.message) for found in result.diagnostics],
            [(event.kind, event.step, event.attempt) for event in events],
        )

    assert observed(is_async=True) == observed(is_async=False)
    assert observed(is_async=True)[0] == (failures < 2 and [1, 2])


def test_9_domain_standards_remain_authoritative_for_contract_meaning(tmp_path):
    import yaml
    from open_data_contract_standard.model import OpenDataContractStandard

    from etlantic import load_pipeline

    documents(Orders, tmp_path)
    path = tmp_path / "data" / "Order.odcs.yaml"
    contract = OpenDataContractStandard.from_string(path.read_text())
    assert [each.required or False for each in contract.schema_[0].properties] == [True, False]
    assert load_pipeline(tmp_path).run(bound()).success

    edited = yaml.safe_load(path.read_text())
    edited["schema"][0]["properties"][1]["required"] = True
    path.write_text(yaml.safe_dump(edited))

    checked = load_pipeline(tmp_path).run(bound())["raw:result"].validation
    assert (checked.passed, checked.rule_failures["amount is not null"]) == (False, 1)


def test_10_execution_technology_never_becomes_the_source_of_truth(tmp_path):
    from etlantic import load_pipeline

    before, tuned = documents(Orders, tmp_path), bound(persistence=PersistencePolicy.cache())
    loaded = load_pipeline(tmp_path)

    for profile in (replace(tuned, engine=engine) for engine in ("polars", "sql")):
        assert Orders.run(profile).success
        assert loaded.plan(profile).fingerprint == Orders.plan(profile).fingerprint

    assert documents(Orders, tmp_path) == before
    assert not [name for name in ("polars", "duckdb") if name in before["pipeline.dpcs.yaml"]]
