import asyncio
import subprocess
import sys
from typing import Any

import pytest

from etlantic import (
    Code,
    DiagnosticError,
    Extract,
    Input,
    Load,
    Output,
    OutputRef,
    Parameter,
    PersistencePolicy,
    Pipeline,
    Resource,
    RunRequest,
    RunSelection,
    Transformation,
)
from tests.etlantic.authoring.shop import (
    Customer,
    NormalizeCustomers,
    RawCustomer,
    ScoreCustomers,
    ids,
    profile_for,
)


class Customers(Pipeline):
    raw: Extract[RawCustomer] = Extract(asset="raw")
    normalized = NormalizeCustomers.step(customers=raw.result, minimum_age=21, tags={"daily"})
    published = Load(input=normalized.result, asset="customers")


@pytest.mark.parametrize("pipeline", [Customers, Customers(), Pipeline.from_graph(Customers.graph)])
def test_the_class_an_instance_and_its_graph_all_run(pipeline):
    profile = profile_for()
    assert pipeline.validate(profile=profile).diagnostics == ()
    assert pipeline.plan(profile=profile).id == Customers.plan(profile).id
    assert "published" in pipeline.explain(profile=profile).critical_path
    pipeline.run(profile=profile).raise_for_errors()
    assert ids(profile) == [1]


def test_an_output_is_a_typed_reference():
    ref = Customers.normalized.result
    assert ref == OutputRef("normalized", "result")
    assert ref.contract.name == "Customer"


def test_importing_loads_neither_an_engine_nor_pydantic():
    heavy = {"pydantic", "polars", "pandas", "pyarrow", "pyspark", "rich", "asyncio", "yaml"}
    script = f"import sys, etlantic.cli; print(sorted({heavy} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


def test_an_async_implementation_runs_from_plain_code_and_from_a_loop():
    class Slowly(ScoreCustomers):
        pass

    @Slowly.implementation("fake")
    async def slowly(customers):
        await asyncio.sleep(0)
        return customers[:1]

    class Waiting(Customers):
        normalized = NormalizeCustomers.step(customers=Customers.raw)
        slow = Slowly.step(customers=normalized)
        published = Load(input=slow.result, asset="customers")

    first, second = profile_for(), profile_for()
    Waiting.run(first).raise_for_errors()
    asyncio.run(Waiting.arun(second)).raise_for_errors()
    assert ids(first) == ids(second) == [1]


def test_a_subclass_replaces_a_member_for_its_readers_too():
    class Younger(Customers):
        normalized = NormalizeCustomers.step(customers=Customers.raw.result, minimum_age=19)

    Younger.run(profile := profile_for()).raise_for_errors()
    assert ids(profile) == [1, 2]


def test_a_member_may_be_named_before_it_is_declared():
    class Backwards(Pipeline):
        published = Load(input=OutputRef("normalized"), asset="customers")
        normalized = NormalizeCustomers.step(customers=OutputRef("raw"))
        raw = Extract[RawCustomer](asset="raw")

    Backwards.run(profile := profile_for()).raise_for_errors()
    assert ids(profile) == [1, 2]


def test_a_pipeline_may_be_built_in_a_loop():
    members = {"raw": (last := Extract[RawCustomer](asset="raw"))}
    members["clean"] = last = NormalizeCustomers.step(customers=last.result)
    for at in range(3):
        members[f"score_{at}"] = last = ScoreCustomers.step(customers=last.result)
    members["out"] = Load(input=last.result, asset="customers")
    type("Chain", (Pipeline,), members).run(profile := profile_for()).raise_for_errors()
    assert ids(profile) == [1, 2]


def test_a_long_chain_needs_no_recursion():
    members = {"raw": (last := Extract[Customer](asset="raw"))}
    for at in range(1_500):
        members[f"s{at}"] = last = ScoreCustomers.step(customers=last.result)
    assert len(type("Deep", (Pipeline,), members).plan(profile_for()).nodes) == 3_002


def test_checking_a_long_chain_does_not_redo_it_from_the_start():
    members = {"raw": (last := Extract[RawCustomer](asset="raw"))}
    for at in range(9):
        members[f"s{at}"] = last = NormalizeCustomers.step(customers=last.result)
    plan = type("Chain", (Pipeline,), members).plan(profile_for())
    assert [node.name for node in plan.nodes if node.persisted] == ["s3:result", "s7:result"]


def test_text_annotations_see_local_classes():
    class Local(Customer):
        pass

    class Keep(Transformation):
        rows: "Input[Local]"
        result: "Output[Local]"

    class Textual(Pipeline):
        raw: "Extract[Local]" = Extract(asset="raw")
        kept = Keep.step(rows=raw.result)

    assert Textual.validate().diagnostics == ()
    assert Textual.raw.result.contract.name == "Local"


def test_a_port_takes_the_keyword_of_an_option_and_resources_are_injected():
    class Tagged(Transformation):
        rows: Input[Any]
        mode: Parameter[str]
        ledger: Resource[list]
        result: Output[Any]

    @Tagged.implementation("fake")
    def tagged(rows, mode, ledger):
        ledger.append(mode)
        return rows

    class Using(Pipeline):
        raw = Extract(asset="raw")
        step = Tagged.step(rows=raw, mode="fast")

    seen = []
    Using.run(profile_for(resources={"ledger": lambda: seen})).raise_for_errors()
    assert seen == ["fast"]


def test_a_selection_takes_a_step_with_its_gate():
    request = RunRequest(selection=RunSelection.matching(tags={"daily"}))
    result = Customers.run(profile := profile_for(), request).raise_for_errors()
    assert result["normalized:result"].validation.valid_records == 1
    assert ids(profile) == []


def test_an_override_is_checked_against_the_annotation():
    request = RunRequest(parameter_overrides={"normalized": {"minimum_age": "old"}})
    with pytest.raises(DiagnosticError, match=r"minimum_age.*valid integer"):
        Customers.run(profile_for(), request)


def test_persistence_applies_to_the_checked_rows():
    class Cached(Customers):
        scored = ScoreCustomers.step(customers=Customers.normalized)
        scored.result.persist(policy=PersistencePolicy.cache())

    assert Cached.plan(profile_for())["scored:result"].persisted == (("result", "cache"),)


class Cleaning(Pipeline):
    raw = Extract[RawCustomer](asset="unused")
    normalized = NormalizeCustomers.step(customers=raw.result)
    copy = Load(input=normalized.result, asset="copy")


class Both(Pipeline):
    raw = Extract[RawCustomer](asset="raw")
    east = Cleaning.subpipeline(raw=raw.result, assets={"copy": "east"})
    west = Cleaning.subpipeline(assets={"unused": "raw", "copy": "west"})
    published = Load(input=east.normalized.result, asset="customers")


def test_a_subpipeline_is_used_twice_with_its_own_inputs_and_assets():
    result = Both.run(profile := profile_for(outputs=["east", "west", "customers"]))
    assert result.raise_for_errors()["west/normalized"].status == "succeeded"
    assert ids(profile, "east") == ids(profile, "west") == ids(profile) == [1, 2]


def test_subpipelines_nest_and_keep_their_policies_apart():
    class Outer(Pipeline):
        inner = Both.subpipeline(assets={"west": "elsewhere"})
        kept = inner.west.normalized.result.persist(PersistencePolicy.cache())
        out = Load(input=kept, asset="out")

    assert Outer.validate().valid
    assert Outer.graph["inner/west/copy"].asset == "elsewhere"
    assert list(Outer.graph.persist) == [OutputRef("inner/west/normalized:result")]
    assert Both.graph.persist == {}


def test_a_member_cannot_hide_a_method():
    with pytest.raises(DiagnosticError, match=Code.BAD_DECLARATION + ".*'plan'"):

        class Clash(Pipeline):
            plan = Extract(asset="plans")
