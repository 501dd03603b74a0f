import linecache

import pytest

from etlantic import (
    Code,
    Data,
    DiagnosticError,
    Extract,
    Input,
    Load,
    Output,
    OutputRef,
    Parameter,
    Phase,
    Pipeline,
    QualityGate,
    Transformation,
)
from tests.etlantic.authoring.shop import (
    Customer,
    NormalizeCustomers,
    RawCustomer,
    ScoreCustomers,
    profile_for,
)


class Order(Data):
    customerid: int
    name: int
    age: int


class Faulty(Pipeline):
    raw = Extract[RawCustomer](asset="rwa")
    orders = Extract[Order](asset="raw")
    misspelt = NormalizeCustomers.step(customers=raw.result, minimum_ag=21)
    mistyped = NormalizeCustomers.step(customers=raw.result, minimum_age="21")
    unwired = NormalizeCustomers.step()
    mismatched = ScoreCustomers.step(customers=orders.result)
    elsewhere = ScoreCustomers.step(customers=misspelt.result, engine="pandas")
    published = Load(input=misspelt.reslt, asset="customers")


def test_every_fault_is_reported_at_once_in_phase_order():
    report = Faulty.validate(profile_for())
    assert [(found.phase, found.code, found.node) for found in report.diagnostics] == [
        (Phase.DEFINITION, Code.UNKNOWN_ARGUMENT, "misspelt"),
        (Phase.GRAPH, Code.MISSING_INPUT, "unwired"),
        (Phase.GRAPH, Code.UNKNOWN_PORT, "published"),
        (Phase.COMPATIBILITY, Code.WRONG_PARAMETER, "mistyped"),
        (Phase.COMPATIBILITY, Code.INCOMPATIBLE, "mismatched"),
        (Phase.COMPATIBILITY, Code.INCOMPATIBLE, "mismatched"),
        (Phase.PROFILE, Code.UNBOUND_ASSET, "raw"),
        (Phase.CAPABILITY, Code.NO_IMPLEMENTATION, "elsewhere"),
    ]


def test_each_fault_points_at_the_users_line():
    for found in Faulty.validate(profile_for()).diagnostics:
        line = linecache.getline(found.location.file, found.location.line)
        assert line.strip().startswith(f"{found.node} = ")


@pytest.mark.parametrize("name", ["minimum_age", "result", "customerid", "raw"])
def test_a_misspelling_gets_the_nearest_name(name):
    hints = [found.hint for found in Faulty.validate(profile_for()).diagnostics]
    assert f"Did you mean '{name}'?" in hints


def test_running_a_faulty_pipeline_raises_them_all():
    with pytest.raises(DiagnosticError) as raised:
        Faulty.run(profile_for())
    assert raised.value.diagnostics == Faulty.validate(profile_for()).errors


def test_a_cycle_prints_its_path():
    class Loop(Pipeline):
        a = ScoreCustomers.step(customers=OutputRef("b"))
        b = ScoreCustomers.step(customers=a.result)

    (found,) = Loop.validate(profile_for()).diagnostics
    assert str(found).startswith("PMGRAPH001: Circular dependency detected: a -> b -> a.")


def faults(**members):
    pipeline = type("Example", (Pipeline,), members)
    return [(found.code, found.message) for found in pipeline.validate().diagnostics]


def test_faults_of_a_transformation_are_reported_once():
    class Muddled(Transformation):
        rows: Input[int]
        size: int = 3
        later: "Input[Undefined]"  # noqa: F821
        needed: Parameter[str]
        result: Output[Customer]

    raw = Extract(asset="raw")
    found = faults(raw=raw, a=Muddled.step(rows=raw), b=Muddled.step(rows=raw, needed="x"))
    assert [code for code, _ in found] == [*[Code.BAD_DECLARATION] * 3, Code.UNSET_PARAMETER]
    for (_, message), name in zip(found, ["rows", "size", "Undefined", "needed"], strict=True):
        assert name in message


def test_an_implementation_must_take_the_ports():
    class Copy(ScoreCustomers):
        pass

    @Copy.implementation("polars")
    def copy(df):
        return df

    raw = Extract[Customer](asset="raw")
    ((code, message),) = faults(raw=raw, copied=Copy.step(customers=raw))
    assert (code, "'df'" in message) == (Code.BAD_SIGNATURE, True)


def test_a_frame_is_not_a_reference():
    ((code, message),) = faults(step=ScoreCustomers.step(customers=[{"customer_id": 1}]))
    assert (code, "is a list" in message) == (Code.BAD_DECLARATION, True)


def test_another_pipelines_member_does_not_pass_for_ours():
    class Theirs(Pipeline):
        raw = Extract[Customer](asset="theirs")

    class Ours(Pipeline):
        raw = Extract[Customer](asset="ours")
        scored = ScoreCustomers.step(customers=Theirs.raw.result)

    (found,) = Ours.validate().diagnostics
    assert "not a member of Ours" in found.message


def test_a_name_assigned_twice_is_a_fault():
    class Twice(Pipeline):
        raw = Extract(asset="raw")
        out = Load(input=raw, asset="one")
        out = Load(input=raw, asset="two")  # noqa: PIE794

    assert [found.code for found in Twice.validate().diagnostics] == [Code.DUPLICATE_NODE]


def test_a_gate_in_a_class_body_needs_an_input():
    assert [code for code, _ in faults(gate=QualityGate(contract=Customer))] == [Code.MISSING_INPUT]


def test_a_subpipelines_boundary_is_checked():
    class Inner(Pipeline):
        people = Extract[Customer](asset="people")

    orders = Extract[Order](asset="orders")
    found = faults(
        orders=orders, a=Inner.subpipeline(peple=orders), b=Inner.subpipeline(people=orders)
    )
    assert [code for code, _ in found] == [Code.UNKNOWN_PORT, Code.INCOMPATIBLE, Code.INCOMPATIBLE]


def test_possible_nulls_are_a_warning_and_then_checked():
    class Hopeful(Pipeline):
        raw = Extract[RawCustomer](asset="raw")
        scored = ScoreCustomers.step(customers=raw.result)

    report = Hopeful.validate(profile_for())
    assert report.valid
    assert [found.code for found in report.diagnostics] == [Code.MAY_BE_NULL]
    assert "name is not null: 1" in Hopeful.run(profile_for()).errors[0].message


def test_an_unknown_engine_does_not_hide_the_other_faults():
    codes = {found.code for found in Faulty.validate(profile_for(engine="polar")).diagnostics}
    assert {Code.UNKNOWN_PLUGIN, Code.UNKNOWN_PORT, Code.UNKNOWN_ARGUMENT} <= codes
