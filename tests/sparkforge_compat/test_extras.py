"""The builder's keywords that SparkForge does not have."""

import pytest
from pipeline_builder import PipelineBuilder
from pipeline_builder.errors import ValidationError

from delta_plugin import CatalogTable
from etlantic import RetryPolicy
from sparkforge_compat import set_defaults
from tests.sparkforge_compat.support import (
    at,
    events,
    frame,
    ids,
    ok,
    rows,
    same,
    silver_only,
    with_gold,
)

embedded = pytest.mark.only("embedded")


def detail(spark, table):
    return CatalogTable(table).maintenance(spark).detail()


def test_merge_keys_upsert_and_overlap_takes_late_rows(spark, schema):
    pipeline = silver_only(spark, schema, merge_keys="id", overlap="2 hours").to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 1), (1, 2), (2, 10))))
    ok(pipeline.run_incremental(events(spark, (1, 11), (2, 9), (3, 9), (4, 7))))
    assert rows(spark, f"{schema}.clean") == [(1, at(11)), (2, at(10)), (3, at(9))]


@embedded
def test_a_gold_merge_keeps_other_keys_until_a_refresh(spark, schema):
    def newest(spark, silvers):
        return silvers["clean"].selectExpr("max(id) AS n")

    pipeline = with_gold(silver_only(spark, schema), transform=newest, merge_keys="n")
    ok(pipeline.run_initial_load(events(spark, (1, 1))))
    ok(pipeline.run_incremental(events(spark, (2, 2))))
    assert rows(spark, f"{schema}.totals") == [(1,), (2,)]
    ok(pipeline.run_full_refresh(events(spark, (3, 3))))
    assert rows(spark, f"{schema}.totals") == [(3,)]


@embedded
def test_rows_that_share_a_key_with_nothing_to_order_them_fail(spark, schema):
    pipeline = silver_only(spark, schema, merge_keys="id", watermark_col=None).to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 1))))
    assert not pipeline.run_incremental(events(spark, (2, 1), (2, 2))).success
    assert ids(spark, f"{schema}.clean") == [1]


@embedded
def test_layout_and_properties_reach_the_table(spark, schema):
    builder = {"table_properties": {"team": "data", "tier": 1}}
    own = {"partition_by": "id", "table_properties": {"tier": 2, "pii": False}}
    pipeline = silver_only(spark, schema, builder=builder, **own).to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 1))))
    found = detail(spark, f"{schema}.clean")
    assert found.partition_by == ("id",)
    assert found.properties.items() >= {"team": "data", "tier": "2", "pii": "false"}.items()


@pytest.mark.only("classic", "connect")
def test_clustering_reaches_the_table(spark, schema):
    pipeline = silver_only(spark, schema, cluster_by="ts").to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 1))))
    assert detail(spark, f"{schema}.clean").cluster_by == ("ts",)


@embedded
@pytest.mark.parametrize(("error", "calls"), [(ConnectionError, 2), (ValueError, 1)])
def test_only_a_transient_failure_is_retried(spark, schema, error, calls):
    seen = []

    def flaky(spark, raw, silvers):
        seen.append(raw)
        if len(seen) == 1:
            raise error("once")
        return raw

    builder = silver_only(spark, schema, transform=flaky, builder={"retry": RetryPolicy(delay=0)})
    report = builder.to_pipeline().run_initial_load(events(spark, (1, 1)))
    assert (len(seen), report.success) == (calls, calls == 2)


@embedded
def test_tags_choose_what_runs_and_other_tables_are_only_read(spark, schema):
    builder = (
        silver_only(spark, schema, tags="hourly")
        .with_bronze_rules(name="slow", rules={"id": []})
        .add_silver_transform(name="daily", transform=same, rules={"id": []}, table_name="daily")
    )
    pipeline = with_gold(builder, source_silvers=["clean"])
    ok(pipeline.run_initial_load(events(spark, (1, 1)) | {"slow": frame(spark, [7])}))
    report = ok(pipeline.run_incremental(events(spark, (2, 2)), tags=["hourly"]))
    assert [*report.bronze_results, *report.silver_results, *report.gold_results] == [
        "raw",
        "clean",
    ]
    assert (ids(spark, f"{schema}.daily"), rows(spark, f"{schema}.totals")) == ([7], [(1,)])
    ok(pipeline.run_full_refresh(tags="gold"))
    assert (ids(spark, f"{schema}.clean"), rows(spark, f"{schema}.totals")) == ([1, 2], [(2,)])
    assert not pipeline.run_full_refresh(events(spark, (9, 9)), tags=[]).silver_results
    assert "Did you mean 'hourly'" in pipeline.run_incremental(tags="hourley").errors[0]


@embedded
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


@embedded
def test_a_table_is_never_partitioned_by_all_of_its_columns(spark, schema):
    def load(columns, **layout):
        pipeline = silver_only(spark, schema, rules={name: [] for name in columns}, **layout)
        return pipeline.to_pipeline().run_initial_load(events(spark, (1, 1)))

    assert "partitioned by all of its columns" in load(["id"], partition_by="id").errors[0]
    ok(load(["id", "ts"], partition_by="id"))
    ok(load(["id"]))
    assert ids(spark, f"{schema}.clean") == [1]
