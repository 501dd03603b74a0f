"""Our side runs here. SparkForge's is replayed from recordings, unless SPARKFORGE_SRC is set."""

import os
import shutil
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from etlantic import DiagnosticError
from migration import Legacy, parity, plan
from tests.migration.commands import write
from tests.migration.support import (
    EXAMPLE,
    FAULTS,
    ORDERS,
    RECORDINGS,
    SAME,
    SPARKFORGE_SRC,
    contents,
    live,
    pipeline_source,
    seed,
)

REPLAY = Legacy(replay=RECORDINGS)
embedded = pytest.mark.only("embedded")


@pytest.fixture(scope="module")
def faults(spark):
    seed(spark)
    return parity(FAULTS, spark, legacy=REPLAY)


@embedded
def test_equal_tables_pass_and_a_random_column_is_named(spark):
    found = parity(SAME, spark, legacy=REPLAY)
    assert (found.passed, found.differences, found.tables_compared) == (True, [], 3)
    tables = {each.table: each.volatile_columns for each in found.reviews[0].tables}
    assert tables == {"alike.clean": ("token",), "alike.by_name": (), "alike.total": ()}


@embedded
@pytest.mark.parametrize(
    ("mutation", "table", "rows", "words"),
    [
        ("value", "alike.clean", 1, "the values differ in x"),
        ("repeat", "alike.clean", 1, "1 of 4 rows are new"),
        ("type", "alike.clean", 0, "'id' was int and is bigint"),
        ("columns", "alike.clean", 0, "the column order was id, kind"),
        ("order", None, 0, "run as events, by_name, clean"),
    ],
)
def test_a_mutation_is_noticed(spark, mutation, table, rows, words):
    found = parity(SAME, spark, legacy=REPLAY, params={"mutation": mutation})
    (difference,) = found.to_dict()["differences"]
    assert not found.passed
    assert [difference[key] for key in ("code", "table", "rows")] == ["unexplained", table, rows]
    assert words in " ".join(difference["details"])


@embedded
@pytest.mark.parametrize(
    ("mutation", "words"), [("", None), ("rate", "threshold: was 99.0, is 50"), ("order", "run as")]
)
def test_plans_are_compared(spark, mutation, words):
    found = plan(SAME, spark, against=REPLAY, params={"mutation": mutation})
    assert found.passed == (words is None)
    assert [words in each.details[0] for each in found.differences] == [True] * bool(words)


@embedded
def test_each_difference_has_its_code(faults):
    assert {(each.code, each.table, each.rows) for each in faults.differences} == {
        ("L2", "faults.below", 2),
        ("L2", "faults.after", 2),
        ("L8", "faults.below", 0),
        ("L5", "faults.ties", 1),
        ("L18", "faults.swapped", 1),
        ("L12", "faults.tupled", 1),
    }
    settings = {each.code: (each.setting, each.proven) for each in faults.differences}
    assert settings["L2"] == ("min_silver_rate=0", True)
    assert settings["L5"] == (None, False)


@embedded
def test_a_shadow_starts_as_a_copy_of_the_target(faults, spark):
    (existing,) = (each for each in faults.reviews[0].tables if each.table == "faults.existing")
    assert (existing.old_rows, existing.new_rows) == (3, 3)
    assert spark.table("faults.existing").count() == 2


@embedded
def test_junit_fails_the_tables_that_differ(faults):
    root = ElementTree.fromstring(faults.to_junit())
    failing = {case.get("name") for case in root.iter("testcase") if len(case)}
    assert failing == {f"faults.{name}" for name in ("below", "after", "ties", "swapped", "tupled")}
    assert (root.get("tests"), root.get("failures")) == ("7", "5")


@embedded
def test_rows_are_shown_only_when_asked_for_and_acceptance_has_limits(spark, tmp_path):
    accepted = write(
        tmp_path / "accepted.toml",
        """\
        [[accept]]
        code = "unexplained"
        table = "Alike.Clean"
        rows = 0
        reason = "Only the type."
        """,
    )
    options = {"legacy": REPLAY, "params": {"mutation": "value"}}
    hidden = parity(SAME, spark, accepted=accepted, **options)
    assert (hidden.passed, hidden.unused_acceptances) == (False, ["unexplained for Alike.Clean"])
    assert "x=1.6" not in hidden.to_html() + str(hidden) + str(hidden.to_dict())
    assert "x=1.6" in parity(SAME, spark, show_rows=2, **options).to_html()


@embedded
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[accept]]\ncode = "L3"\ntable = "t"', "reason: Field required"),
        ('[[accept]]\ncode = "L3"\nreason = "all of it"', "names no table"),
        ('[[accept]]\ncode = "L99"\ntable = "t"\nreason = "r"', "'L99' is not the code"),
        ("code: L3", "line 1"),
    ],
)
def test_a_bad_file_of_acceptances_is_refused(spark, tmp_path, text, words):
    with pytest.raises(DiagnosticError, match=words):
        parity(SAME, spark, legacy=REPLAY, accepted=write(tmp_path / "a.toml", text))


@embedded
def test_bad_scripts_are_reported_and_the_rest_of_the_folder_is_compared(spark, tmp_path):
    shutil.copy(SAME, tmp_path)
    write(tmp_path / "a_raises.py", "raise KeyError('</pre><script>')")
    write(tmp_path / "b_syntax.py", "def (")
    write(tmp_path / "c_writes.py", "spark.range(1).write.saveAsTable('default.mine')")
    write(tmp_path / "d_deletes.py", "import os; os.remove(__file__)")
    write(tmp_path / "e_unrecorded.py", pipeline_source("unrecorded"))
    write(tmp_path / "t_skips.py", "if False:\n" + textwrap.indent(pipeline_source("s"), "  "))
    write(tmp_path / "u.dbc", "")
    found = parity(tmp_path, spark, legacy=REPLAY)
    verdicts = [review.verdict for review in found.reviews]
    assert verdicts == [
        "raised",
        "raised",
        "no pipeline",
        "refused",
        "raised",
        "same",
        "nothing compared",
        "refused",
    ]
    assert found.reviews[2].own_writes == [
        "the table default.mine (c_writes.py, line 1): redirected"
    ]
    assert not found.passed
    assert "<script>" not in found.to_html()


@embedded
def test_it_fails_when_nothing_was_compared(spark, tmp_path):
    assert not parity(tmp_path, spark, legacy=REPLAY).passed
    assert not parity(write(tmp_path / "job.py", "x = 1"), spark, legacy=REPLAY).passed


@embedded
@pytest.mark.parametrize(
    ("tail", "verdict", "words"),
    [("report.silver_results['clean']", "planned", "KeyError"), ("import nope", "raised", "nope")],
)
def test_plan_names_an_error_after_a_skipped_run(spark, tmp_path, tail, verdict, words):
    found = plan(write(tmp_path / "job.py", pipeline_source("late"), tail), spark)
    assert (found.reviews[0].verdict, words in str(found)) == (verdict, True)


@live
@embedded
@pytest.mark.parametrize(
    ("second", "verdict", "words"),
    [
        (
            pipeline_source("gaps", "b").replace("_: raw", "_: raw.nope"),
            "incomplete",
            "'clean' fails under both libraries",
        ),
        (pipeline_source("gaps", "b").split("report =")[0], "incomplete", "writes gaps.b"),
        ("", "nothing compared", "wrote any rows"),
    ],
    ids=["fails", "never run", "no rows"],
)
def test_what_was_never_put_to_the_test_does_not_pass(spark, tmp_path, second, verdict, words):
    first = pipeline_source("gaps", source=f"spark.range({3 if second else 0})")
    script = write(tmp_path / "job.py", first, second)
    found = parity(script, spark, legacy=Legacy(path=SPARKFORGE_SRC))
    assert (found.passed, found.differences, found.reviews[0].verdict) == (False, [], verdict)
    assert words in found.reviews[0].message
    assert ElementTree.fromstring(found.to_junit()).get("errors") == "1"


@embedded
def test_a_stale_recording_and_a_missing_sparkforge_are_refused(spark, tmp_path):
    changed = write(tmp_path / SAME.name, SAME.read_text(), "# changed")
    with pytest.raises(DiagnosticError, match="has changed since it was recorded"):
        parity(changed, spark, legacy=REPLAY)
    with pytest.raises(DiagnosticError, match="PMMIG010: SparkForge is not in"):
        parity(SAME, spark, legacy=Legacy(path=tmp_path))


@live
@pytest.mark.only("embedded", "classic")
def test_the_example_against_the_real_sparkforge(spark, setup, warehouse):
    seed(spark)
    before, legacy = contents(warehouse), Legacy(path=SPARKFORGE_SRC)
    assert plan(ORDERS, spark, against=legacy).passed
    found = parity(ORDERS, spark, legacy=legacy, accepted=EXAMPLE / "accepted.toml")
    assert found.reviews[0].verdict == "accepted"
    assert [(each.code, each.rows, each.proven) for each in found.differences] == [
        ("L3", 2, True)
    ] * 2
    assert contents(warehouse) == before
    if setup == "classic":
        whole = [each for each in found.reviews[0].timings if each.step is None]
        assert all(each.old_jobs > each.new_jobs > 0 for each in whole)


@live
@embedded
def test_a_pasted_library_and_a_script_that_only_validates(spark, tmp_path):
    source = pipeline_source("pasted", run="run_validation_only").split("\n", 1)[1]
    header = "# Databricks notebook source\n# MAGIC %run ./pipeline_builder_v2.9.0\n"
    script = write(tmp_path / "job.py", header, "\n# COMMAND ----------\n", source)
    (review,) = parity(script, spark, legacy=Legacy(path=SPARKFORGE_SRC)).reviews
    assert (review.verdict, len(review.old)) == ("nothing compared", 1)


@live
@embedded
def test_sparkforge_in_another_python(spark):
    legacy = Legacy(python=os.environ.get("SPARKFORGE_PYTHON", sys.executable), path=SPARKFORGE_SRC)
    seed(spark)
    found = parity(ORDERS, spark, legacy=legacy, accepted=EXAMPLE / "accepted.toml")
    assert (found.passed, found.tables_compared, len(found.differences)) == (True, 2, 2)
    assert "SparkForge" in found.reviews[0].versions["old"]
