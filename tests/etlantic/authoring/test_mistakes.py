"""Slips that a newcomer makes, and what they are told."""

import pytest

from etlantic import (
    Data,
    DiagnosticError,
    Extract,
    Input,
    Load,
    Output,
    Pipeline,
    Profile,
    RunRequest,
    Transformation,
    WriteIntent,
)
from etlantic.storage import Memory


class Item(Data):
    shop: str


def through(function):
    class Change(Transformation):
        items: Input[Item]
        result: Output[Item]

    Change.implementation("polars")(function)

    class Items(Pipeline):
        raw = Extract[Item](asset="raw")
        changed = Change.step(items=raw.result)
        out = Load(input=changed.result, asset="out")

    return Items


@pytest.fixture
def profile(tmp_path):
    return Profile(assets={"raw": Memory([{"shop": "a"}]), "out": tmp_path / "out.csv"})


@pytest.mark.parametrize(
    ("make", "option", "value"),
    [
        (lambda **given: Load(Extract("raw"), "out", **given), "write", "append"),
        (lambda **given: Extract("raw", **given), "incremental", "updated_at"),
        (lambda **given: Extract("raw", **given), "retry", 3),
        (Profile, "retry", 3),
        (Profile, "history", "runs.jsonl"),
        (Profile, "persistence", "cache"),
        (RunRequest, "selection", "out"),
        (RunRequest, "materialization", False),
    ],
)
def test_an_option_of_the_wrong_kind_is_refused_with_an_example(make, option, value):
    with pytest.raises(DiagnosticError, match=f"PMDEF001: {option}= takes a value such as"):
        make(**{option: value})


def test_a_failure_inside_a_lazy_write_names_the_step_and_a_line_of_the_user(profile):
    import polars as pl

    result = through(lambda items: items.select(pl.col("shop").cast(int).cast(str))).run(profile)
    (error,) = result["out"].diagnostics
    assert error.location.file == __file__
    assert "'changed'" in error.hint


def test_a_frame_of_another_engine_is_named_with_its_package(profile):
    result = through(lambda items: items.collect().to_pandas()).run(profile)
    assert "gave a pandas DataFrame, not a polars DataFrame" in result.errors[0].message


def test_a_result_that_is_read_through_its_contract_check_counts_as_reused(profile):
    with through(lambda items: items).debug(profile) as session:
        session.run_until("changed")
        result = session.run_until("out").raise_for_errors()
    assert (result["raw"].status, result["changed"].status) == ("skipped", "reused")


def test_a_misspelt_merge_key_is_found_before_any_load_is_written():
    class Merged(Pipeline):
        raw = Extract[Item](asset="raw")
        out = Load(input=raw.result, asset="out", write=WriteIntent.merge(keys=["shpo"]))

    (error,) = Merged.validate().errors
    assert (error.phase, error.hint) == ("compatibility", "Did you mean 'shop'?")
