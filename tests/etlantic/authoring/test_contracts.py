import enum
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    AnyUrl,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    create_model,
    field_validator,
)

from etlantic import (
    Code,
    Data,
    DiagnosticError,
    Extract,
    Load,
    Pipeline,
    PrimaryKey,
    Profile,
    QualityAction,
    QualityGate,
    Rule,
    Unique,
)
from etlantic.sdk import expr
from tests.etlantic.authoring.shop import (
    ROWS,
    Customer,
    NormalizeCustomers,
    RawCustomer,
    ids,
    profile_for,
)

ENGINES = ["fake", "polars", "pandas", "sql"]


def copying(contract, **quality):
    raw = Extract[contract](asset="raw", quality=QualityGate(**quality) if quality else None)
    return type("Copy", (Pipeline,), {"raw": raw, "out": Load(input=raw, asset="customers")})


def of(hint, **options):
    return create_model("Row", __base__=Data, value=(hint, Field(**options)))


class Tier(enum.Enum):
    FREE = "free"
    PAID = "paid"


class Account(Data):
    number: int = Field(gt=0, le=9)
    code: Annotated[str, StringConstraints(min_length=2, max_length=3, pattern="^[aé]+b?$")] | None
    tier: Tier
    level: Literal[1, 2, None]
    score: float | None = Field(ge=0)


ACCOUNT = st.fixed_dictionaries(
    {
        "number": st.sampled_from([1, 5, 9, 1, 9, 0, 10, None]),
        "code": st.sampled_from(["aa", "éé", "aab", None, "a", "aaaa", "ba", ""]),
        "tier": st.sampled_from(["free", "paid", "free", "paid", "Free", None]),
        "level": st.sampled_from([1, 2, None, 1, 3]),
        "score": st.sampled_from([0.0, 1.5, None, float("inf"), -0.5, float("nan")]),
    }
)


def pydantic_accepts(row):
    try:
        Account(**row)
    except ValidationError:
        return False
    return True


@pytest.mark.parametrize("engine", ENGINES)
@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.lists(ACCOUNT, min_size=20, max_size=40))
def test_column_rules_agree_with_pydantic(engine, rows):
    result = copying(Account, on_failure=QualityAction.drop()).run(profile_for(rows, engine=engine))
    kept = result.raise_for_errors()["out"].materialization.rows
    assert kept == sum(map(pydantic_accepts, rows))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_duplicate_is_caught_and_nothing_is_written(engine):
    profile = profile_for([{"value": 1}, {"value": 1}, {"value": 2}], engine=engine)
    error = copying(of(Unique[int])).run(profile).errors[0]
    assert (error.code, "value is unique: 2" in error.message) == (Code.BELOW_THRESHOLD, True)
    assert profile.assets["customers"].rows() == []


def test_a_contract_is_checked_on_spark(spark):
    from etlantic.sdk import Given

    rows = [
        (1, "aa", "free", 1, 0.5),
        (1, "ba", "paid", None, float("nan")),
        (None, None, "x", 3, 1.0),
    ]
    frame = spark.createDataFrame(
        rows, "number int, code string, tier string, level int, score float"
    )

    class Keyed(Account):
        number: Unique[int]

    class Checking(Pipeline):
        raw = Extract[Keyed](asset="raw")

    assets = {"raw": Given("raw", frame)}
    result = Checking.run(
        Profile(engine="pyspark", engine_options={"session": spark}, assets=assets)
    )
    assert {rule: n for rule, n in result["raw:result"].validation.rule_failures.items() if n} == {
        "number is not null": 1,
        "number is unique": 2,
        "code matches ^[aé]+b?$": 1,
        "tier is one of free, paid": 1,
        "level is one of 1, 2": 1,
        "score >= 0": 1,
    }


def test_nulls_do_not_repeat_but_a_composite_key_does():
    class Line(Data):
        order: PrimaryKey[int]
        line: PrimaryKey[int]
        serial: Unique[str | None]

    keys = [(1, 1), (1, 2), (2, 1), (2, 1)]
    rows = [{"order": order, "line": line, "serial": None} for order, line in keys]
    failures = copying(Line).run(profile_for(rows))["raw:result"].validation.rule_failures
    assert (failures["key (order, line) is unique"], failures["serial is unique"]) == (2, 0)


class Checked(Data):
    value: int

    @field_validator("value")
    @classmethod
    def even(cls, value):
        return value


class Stripped(Data):
    model_config = ConfigDict(str_strip_whitespace=True)
    value: str


@pytest.mark.parametrize(
    ("contract", "code", "named"),
    [
        (of(int, json_schema_extra={"uniqe": True}), Code.UNKNOWN_RULE, "Did you mean 'unique'"),
        (Checked, Code.UNCHECKABLE, "'even'"),
        (Stripped, Code.UNCHECKABLE, "str_strip_whitespace"),
        (of(Annotated[int, AfterValidator(abs)]), Code.UNCHECKABLE, "AfterValidator"),
        (of(Annotated[str, StringConstraints(to_lower=True)]), Code.UNCHECKABLE, "to_lower"),
        (of(int, multiple_of=5), Code.UNCHECKABLE, "multiple_of"),
        (of(list[Annotated[int, Field(ge=0)]]), Code.UNCHECKABLE, "nested"),
        (of(AnyUrl), Code.UNSUPPORTED_TYPE, "AnyUrl"),
        (of(int | str), Code.UNSUPPORTED_TYPE, "int | str"),
    ],
)
def test_what_cannot_be_checked_is_an_error_before_any_write(contract, code, named):
    with pytest.raises(DiagnosticError) as raised:
        copying(contract).run(profile := profile_for([{"value": 1}]))
    (found,) = raised.value.diagnostics
    assert (found.code, named in str(found), found.location.file) == (code, True, __file__)
    assert profile.assets["customers"].rows() == []


class Point(Data):
    x: float | None


@pytest.mark.parametrize(
    ("contract", "expected"),
    [
        (of(Decimal, max_digits=10, decimal_places=2), "decimal(10,2)"),
        (of(date | None), "date"),
        (of(datetime), "timestamp"),
        (of(UUID), "string"),
        (of(list[Point | None], min_length=1), "array<struct<x:double>>"),
        (of(dict[str, int | None]), "map<string,bigint>"),
    ],
)
def test_python_types_become_column_types(contract, expected):
    described = contract.__contract__()
    assert (described.schema, described.faults) == ({"value": expected}, ())


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        (lambda row: {**row, "age": "old"}, Code.WRONG_TYPE, "'age' as string"),
        (lambda row: {"customer_id": 1, "nme": "A", "age": 1}, Code.MISSING_COLUMN, "'nme'"),
    ],
)
def test_a_steps_wrong_columns_are_named_before_anything_is_written(change, code, named):
    class Wrong(NormalizeCustomers):
        pass

    Wrong.implementation("fake")(lambda customers, minimum_age: list(map(change, customers)))

    class Writing(Pipeline):
        raw = Extract[RawCustomer](asset="raw")
        wrong = Wrong.step(customers=raw)
        out = Load(input=wrong.result, asset="customers")

    error = Writing.run(profile := profile_for()).errors[0]
    assert (error.code, named in str(error), error.location.file) == (code, True, __file__)
    assert ids(profile) == []


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (None, "raw.csv"),
        ("customer_id,name\n1,A\n", "age"),
        ("customer_id,name,age\n1,A,x\n", "age"),
    ],
)
def test_a_bad_file_is_named_before_anything_is_written(tmp_path, text, named):
    if text:
        (tmp_path / "raw.csv").write_text(text)
    assets = {"raw": tmp_path / "raw.csv", "customers": tmp_path / "out.parquet"}
    error = copying(RawCustomer).run(Profile(assets=assets)).errors[0]
    assert (error.code is not Code.NODE_FAILED, named in error.message) == (True, True)
    assert not assets["customers"].exists()


@pytest.mark.parametrize(
    ("extra", "written", "codes"),
    [
        ("ignore", [{"value": 1}], [Code.COLUMNS_LEFT_OUT]),
        ("allow", [{"value": 1, "secret": "x"}], []),
        ("forbid", [], [Code.FORBIDDEN_COLUMN, Code.UPSTREAM_FAILED]),
    ],
)
def test_an_undeclared_column_is_never_dropped_in_silence(extra, written, codes):
    class Row(Data, extra=extra):
        value: int

    result = copying(Row).run(profile := profile_for([{"value": 1, "secret": "x"}]))
    assert [found.code for found in result.diagnostics] == codes
    assert profile.assets["customers"].rows() == written


def test_a_load_checks_its_own_stricter_contract():
    class Strict(Pipeline):
        raw = Extract[RawCustomer](asset="raw")
        out = Load[Customer](input=raw.result, asset="customers")

    result = Strict.run(profile := profile_for())
    assert (result.errors[0].node, ids(profile)) == ("out:input", [])


def test_a_gate_splits_rows_into_typed_outputs():
    class Splitting(Pipeline):
        raw = Extract[Customer](asset="raw")
        checked = QualityGate(input=raw.result, contract=Customer, on_failure=QualityAction.drop())
        good = Load(input=checked.valid, asset="customers")
        bad = Load(input=checked.invalid, asset="bad")

    Splitting.run(profile := profile_for(outputs=["customers", "bad"])).raise_for_errors()
    assert ids(profile) == [1, 2]
    assert profile.assets["bad"].rows() == [{**ROWS[2], "_failed_rules": "name is not null"}]
    assert Splitting.checked.valid.contract.name == "Customer"
    assert "_failed_rules" in Splitting.checked.invalid.contract.schema


def test_a_lenient_gate_with_other_rules_does_not_weaken_the_contract():
    class Adults(Pipeline):
        raw = Extract[Customer](asset="raw")
        adults = QualityGate(
            input=raw.result,
            rules=(Rule("adult", expr.col("age") >= 18),),
            on_failure=QualityAction.drop(),
        )

    assert Adults.run(profile_for()).errors[0].node == "raw:result"
