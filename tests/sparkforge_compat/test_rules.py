"""Every form of rule, and the columns that rules choose."""

from functools import partial
from logging.handlers import BufferingHandler

import pytest
from pipeline_builder.errors import ValidationError
from pyspark.errors import ParseException
from pyspark.sql import functions as F

from tests.sparkforge_compat.support import (
    NO_THRESHOLDS,
    builder_for,
    codes,
    frame,
    ok,
    rows,
    silver_only,
    with_gold,
)

ANSI = "spark.sql.ansi.enabled"

VALUES = [-1, 0, 2, 3, 5, 7, 20, None]
FORMS = [
    (["v > 2"], 4),
    (["not_null"], 7),
    (["positive"], 5),
    (["non_negative"], 6),
    (["non_zero"], 6),
    (["in", [2, 3]], 2),
    ([["gt", 3]], 3),
    ([["gte", 3]], 4),
    ([["lt", 3]], 3),
    ([["lte", 3]], 4),
    ([["eq", 3]], 1),
    ([["ne", 3]], 6),
    ([["like", "2%"]], 2),
    ([["in", {2, 3, 4}]], 2),
    ([["not_in", [2, 3]]], 5),
    ([[">=", 5]], 3),
    ([["between", 0, 5]], 4),
    ([], 8),
    ([[]], 8),
    (["not_null", ["lt", 5], "v <> 0"], 3),
    # The flat and tuple forms (L11, L12).
    (["gt", 0], 5),
    (["eq", 0], 1),
    (["between", 0, 5], 4),
    (["like", "%0"], 2),
    (["not_in", [0]], 6),
    ([("gt", 0)], 5),
    (["not_null", "gt", 0, "lt", 7], 3),
]


def test_every_form_of_rule(spark, schema):
    forms = [*FORMS, ([F.col("v") > 5], 2), ([F.col("v").isNull() | (F.col("v") > 5)], 3)]
    builder = builder_for(spark, schema, **NO_THRESHOLDS)
    for index, (form, _) in enumerate(forms):
        builder.with_bronze_rules(name=f"b{index}", rules={"v": form})
    sources = dict.fromkeys(builder.bronze_steps, frame(spark, VALUES, "v int"))
    results = ok(builder.to_pipeline().run_validation_only(sources)).bronze_results.values()
    assert [result["rows_processed"] for result in results] == [kept for _, kept in forms]


@pytest.mark.only("connect")
def test_checking_good_sql_logs_no_error(spark, request):
    from pyspark.logger import PySparkLogger

    logger, heard = PySparkLogger.getLogger("SQLQueryContextLogger"), BufferingHandler(9)
    logger.addHandler(heard)
    request.addfinalizer(partial(logger.removeHandler, heard))
    builder_for(spark, "unused").with_bronze_rules(name="raw", rules={"kind": ["kind > 0"]})
    assert heard.buffer == []


def test_bad_sql_raises_when_the_step_is_added(spark):
    with pytest.raises(ParseException):
        builder_for(spark, "s").with_bronze_rules(name="b", rules={"v": ["v > > ("]})


@pytest.mark.only("embedded")
@pytest.mark.parametrize(
    ("form", "text"),
    [([lambda row: True], "is a function"), ([["in", 3]], "requires a list"), ([3], "is a int")],
)
def test_refuses_a_rule_that_cannot_be_checked(spark, form, text):
    with pytest.raises(ValidationError, match=text):
        builder_for(spark, "s").with_bronze_rules(name="b", rules={"v": form})


@pytest.mark.only("embedded")
def test_a_null_outcome_is_a_rejection(spark, schema):
    rules = {"amount": ["amount > 0"]}
    builder = silver_only(spark, schema, rules=rules, builder=NO_THRESHOLDS)
    data = frame(spark, [(1, 5), (2, -1), (3, None)], "id int, amount int")
    report = ok(builder.to_pipeline().run_initial_load({"raw": data}))
    checked = report.result["clean:rules"].validation
    assert (checked.valid_records, checked.invalid_records) == (1, 2)
    assert checked.rule_failures == {"amount: amount > 0": 2}
    assert report.silver_results["clean"]["validation_rate"] == 1 / 3 * 100
    assert rows(spark, f"{schema}.clean") == [(5,)]


def test_a_rule_guards_those_after_it_in_ansi_mode(spark, schema, request):
    request.addfinalizer(partial(spark.conf.set, ANSI, spark.conf.get(ANSI)))
    spark.conf.set(ANSI, "true")
    bronze = {"text": [F.col("text").rlike("^[0-9]+$"), F.col("text").cast("int") < 50]}
    silver = {"id": ["id != 0", "10 / id > 1"]}
    builder = silver_only(spark, schema, bronze=bronze, rules=silver, builder=NO_THRESHOLDS)
    data = frame(spark, [(1, "7"), (0, "7"), (20, "7"), (2, "n/a")], "id int, text string")

    result = ok(builder.to_pipeline().run_initial_load({"raw": data})).result

    assert list(result["raw:rules"].validation.rule_failures.values()) == [1, 0]
    assert list(result["clean:rules"].validation.rule_failures.values()) == [1, 1]
    assert rows(spark, f"{schema}.clean") == [(1,)]


@pytest.mark.only("embedded")
def test_the_table_has_the_rule_keys_in_order_and_absent_keys_are_skipped(spark, schema):
    rules = {"b": ["a > 0"], "ID": ["not_null"], "s.x": ["not_null"], "id": []}
    pipeline = silver_only(spark, schema, rules=rules, builder=NO_THRESHOLDS).to_pipeline()
    data = frame(spark, [(1, 1, 10), (2, 0, 20)], "id int, a int, b int")
    report = ok(pipeline.run_initial_load({"raw": data}))
    assert spark.table(f"{schema}.clean").columns == ["b", "id"]
    assert rows(spark, f"{schema}.clean") == [(10, 1)]
    skipped, cut = report.warnings
    assert codes([skipped]) == ["L9"] and "'ID', 's.x'" in skipped
    assert codes([cut]) == ["L10"] and "'a'" in cut
    assert pipeline.plan()["clean:rules"].gate.columns == tuple(rules)


@pytest.mark.parametrize("rules", [{"absent": []}, {"id": ["absent > 0"]}])
def test_rules_that_fit_no_column_fail_the_step(spark, schema, rules):
    pipeline = silver_only(spark, schema, rules=rules).to_pipeline()
    (error,) = pipeline.run_initial_load({"raw": frame(spark, [1])}).errors
    assert "step 'clean'" in error and "absent" in error
    assert not spark.catalog.tableExists(f"{schema}.clean")


def test_a_later_failure_names_the_step_whose_rules_left_the_column_out(spark, schema):
    builder = silver_only(spark, schema, rules={"id": []})
    pipeline = with_gold(builder, transform=lambda spark, silvers: silvers["clean"].select("city"))
    data = frame(spark, [(1, "Oslo")], "id int, city string")
    (error,) = pipeline.run_validation_only({"raw": data}).errors
    assert "'clean' left out the column 'city'" in error
