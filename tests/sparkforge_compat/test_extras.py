"""The builder's keywords that SparkForge does not have."""

import pytest
from pipeline_builder import PipelineBuilder
from pipeline_builder.errors import ValidationError

from etlantic import RetryPolicy
from sparkforge_compat import set_defaults
from tests.sparkforge_compat.support import events, ids, ok, rows, silver_only

embedded = pytest.mark.only("embedded")


def test_new_columns_are_appended_only_when_allowed(spark, schema):
    def wider(**keywords):
        return silver_only(
            spark,
            schema,
            transform=lambda spark, raw, silvers: raw.selectExpr("*", "id * 2 AS twice"),
            rules={"id": [], "ts": [], "twice": []},
            **keywords,
        ).to_pipeline()

    ok(silver_only(spark, schema).to_pipeline().run_initial_load(events(spark, (1, 1))))
    both = events(spark, (1, 1), (2, 2))
    refused = wider(builder={"allow_new_columns": True}, allow_new_columns=False)
    assert "'twice' is new" in refused.run_incremental(both).errors[0]
    ok(wider(builder={"allow_new_columns": True}).run_incremental(both))
    assert rows(spark, f"{schema}.clean", "id", "twice") == [(1, None), (2, 4)]


def test_the_staging_schema_is_checked_before_anything_is_made(spark, schema):
    stage = f"{schema}_stage"
    pipeline = silver_only(spark, schema, builder={"staging_schema": stage}).to_pipeline()
    report = pipeline.run_initial_load(events(spark, (1, 1)))
    assert f"staging_schema '{stage}' does not exist" in report.errors[0]
    assert not spark.catalog.databaseExists(schema)
    spark.sql(f"CREATE SCHEMA {stage}")
    ok(pipeline.run_initial_load(events(spark, (1, 1))))
    assert ids(spark, f"{schema}.clean") == [1]
    assert [t for t in spark.sql(f"SHOW TABLES IN {stage}").collect() if not t.isTemporary] == []


@pytest.mark.only("classic")
def test_a_staging_schema_that_takes_no_table_stops_the_run(spark, schema, tmp_path):
    stage, place = f"{schema}_stage", tmp_path / "stage"
    spark.sql(f"CREATE SCHEMA {stage} LOCATION '{place}'")
    place.rmdir()
    place.write_text("a file where the folder was")
    pipeline = silver_only(spark, schema, builder={"staging_schema": stage}).to_pipeline()
    report = pipeline.run_initial_load(events(spark, (1, 1)))
    assert "cannot be made and dropped in staging_schema" in report.errors[0]
    assert not spark.catalog.databaseExists(schema)


@embedded
@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"merge_key": "id"}, TypeError, "Did you mean 'merge_keys'"),
        ({"merge_keys": "Id"}, ValidationError, "merge_keys names 'Id'.*Did you mean 'id'"),
        ({"partition_by": ["day"]}, ValidationError, "Only columns with rules are written"),
        ({"partition_by": "id", "cluster_by": "ts"}, ValidationError, "not both"),
        ({"overlap": "1 hour"}, ValidationError, "needs merge_keys"),
        ({"overlap": "soon", "merge_keys": "id"}, ValidationError, "not a usable overlap"),
        ({"retry": True}, ValidationError, "retry must be"),
        ({"tags": [1]}, ValidationError, "tags must be"),
        ({"table_properties": "a=b"}, ValidationError, "must be a dictionary"),
    ],
)
def test_a_bad_keyword_is_refused_where_it_is_written(spark, schema, keywords, error, cause):
    with pytest.raises(error, match=cause):
        silver_only(spark, schema, **keywords)


@embedded
def test_defaults_hold_for_later_builders_unless_overridden(spark, request):
    request.addfinalizer(set_defaults)
    set_defaults(schema="team", min_silver_rate=50, retry=2)
    with pytest.raises(TypeError, match="Did you mean 'staging_schema'"):
        set_defaults(stage_schema="x")
    builder = PipelineBuilder(spark=spark)
    assert (builder.schema, builder.config.min_silver_rate) == ("team", 50)
    assert builder.extras.retry == RetryPolicy(attempts=3)
    assert PipelineBuilder(spark=spark, min_silver_rate=98).config.min_silver_rate == 98
    set_defaults()
    assert PipelineBuilder(spark=spark, schema="s").config.min_silver_rate == 98
