import pytest

from sparkforge_compat import PipelineBuilder


@pytest.mark.parametrize(
    ("expression", "type_"),
    [
        ("CASE WHEN id = 1 THEN -1 ELSE id END", "bigint"),
        ("IF(id = 1, 0, id / 4)", "double"),
        ("IF(id = 1, 0, CAST(id AS decimal(12,2)))", "decimal(12,2)"),
        ("sum(IF(id = 1, 0, id / 4))", "double"),
        ("IF(id = 1, 'a', 'b')", "string"),
    ],
)
def test_a_conditional_has_the_common_type_of_its_branches(spark, expression, type_):
    assert spark.range(3).selectExpr(f"{expression} AS v").dtypes == [("v", type_)]


@pytest.mark.only("embedded")
def test_a_step_whose_first_branch_is_narrow_can_append(spark, schema):
    from pyspark.sql import functions as F

    share = F.when(F.col("id") == 1, 0).otherwise(F.col("id") / 4)
    builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
    builder.with_bronze_rules(name="raw", rules={"id": ["not_null"]}, incremental_col="id")
    builder.add_silver_transform(
        name="shares",
        transform=lambda spark, raw, silvers: raw.withColumn("share", share),
        rules={"share": ["non_negative"], "id": ["not_null"]},
        table_name="shares",
        watermark_col="id",
    )
    pipeline = builder.to_pipeline()
    pipeline.run_initial_load(bronze_sources={"raw": spark.range(2)}).raise_for_errors()
    pipeline.run_incremental(bronze_sources={"raw": spark.range(4)}).raise_for_errors()
    rows = spark.table(f"{schema}.shares").orderBy("id").collect()
    assert [row.share for row in rows] == [0, 0, 0.5, 0.75]
