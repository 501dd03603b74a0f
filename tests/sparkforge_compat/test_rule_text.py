"""Rules that are too large or malformed are refused when they are added."""

import pytest
from pipeline_builder import PipelineBuilder
from pipeline_builder.errors import ValidationError
from pyspark.errors import ParseException

from etlantic import DiagnosticError
from etlantic.sdk import limits
from sparkforge_compat.rule_text import shape_of
from tests.support.fuzzing import ODD, fuzzed

SIGNS = "v 1 1.5 'a' ( ) [ ] , . + - = > || :: * ` \" ' \\ /* -- ; é \0 \ud800"
KEYWORDS = "AND OR NOT IN IS NULL LIKE BETWEEN CASE WHEN THEN END AS int SELECT abs( cast( x->"
WORDS = f"{SIGNS} {KEYWORDS}".split(" ")
NAMES = ["not_null", "gt", "in", "not_in", "between", "like", ">=", "eq"]


@pytest.mark.parametrize(
    ("text", "depth", "left_open"),
    [
        ("v", 0, 0),
        ("v = 1 OR v = 2 OR v = 3", 3, 0),
        ("abs((v))", 2, 0),
        ("v IN (-1, -2, -3)", 3, 0),
        ("CASE WHEN v = 1 THEN 1 WHEN v = 2 THEN 2 END", 2, 0),
        ("`(((` = '(\\'(' /* ( */ -- (", 1, 0),
        ("((v) > end", 3, 1),
    ],
)
def test_the_shape_of_a_rule_leaves_out_its_texts_and_comments(text, depth, left_open):
    assert (shape_of(text).depth, shape_of(text).left_open) == (depth, left_open)


@pytest.mark.only("embedded")
@fuzzed(150)
def test_any_rule_is_taken_or_refused_by_name(spark, random):
    def entry():
        text = " ".join(random.choices(WORDS, k=random.randint(1, 7)))
        return random.choice((text, text, random.choice(NAMES), random.choice(ODD)))

    rules = [entry() for _ in range(random.randint(1, 3))]
    builder = PipelineBuilder(spark=spark, schema="fuzz", verbose=False)
    try:
        builder.with_bronze_rules(name="raw", rules={"v": random.choice((rules, [rules]))})
    except (ValidationError, ParseException, DiagnosticError) as error:
        assert "rule" in str(error).lower()
    else:
        assert builder.to_pipeline().plan().nodes


@pytest.mark.only("embedded")
def test_rules_as_deep_as_the_limit_run(spark, schema):
    most = limits.RULE_DEPTH.most - 1
    rules = [
        " OR ".join(f"id = {n}" for n in range(most)),
        "(" * most + "id >= 0" + ")" * most,
        "id" + " + 1" * (most - 1) + " >= 0",
    ]
    builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
    builder.with_bronze_rules(name="raw", rules={"id": rules})
    assert builder.to_pipeline().run_initial_load(bronze_sources={"raw": spark.range(3)}).success
