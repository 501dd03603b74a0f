import pytest

from delta_plugin import CatalogTable
from etlantic import DiagnosticError
from migration import history, rollback, status, undo
from sparkforge_compat import PipelineBuilder

embedded = pytest.mark.only("embedded")


class Shop:
    def __init__(self, spark, schema):
        self.spark, self.schema = spark, schema
        builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
        builder.with_bronze_rules(name="raw", rules={"id": ["not_null"]}, incremental_col="id")
        builder.add_silver_transform(
            name="clean",
            transform=lambda spark, raw, _: raw,
            rules={"id": []},
            table_name="clean",
            watermark_col="id",
        )
        builder.add_gold_transform(
            name="total",
            transform=lambda spark, silvers: silvers["clean"].selectExpr("count(*) AS id"),
            rules={"id": []},
            table_name="total",
        )
        self.pipeline = builder.to_pipeline()

    def run(self, rows):
        report = self.pipeline.run_incremental({"raw": self.spark.range(rows)})
        return report.raise_for_errors().execution_id

    def undo(self, run_id, **options):
        return undo(self.spark, run_id, [self.schema], **options)

    def rows(self):
        tables = (self.spark.table(f"{self.schema}.{name}") for name in ("clean", "total"))
        return [sorted(row.id for row in table.collect()) for table in tables]


@pytest.fixture
def shop(spark, schema):
    return Shop(spark, schema)


def test_an_undone_run_can_be_run_again(shop, schema):
    first, second = shop.run(2), shop.run(3)
    planned = shop.undo(second[:8], dry_run=True)
    assert [(each.statement, each.rows_now, each.rows_after) for each in planned] == [
        (f"RESTORE TABLE `{schema}`.`total` TO VERSION AS OF 0", 1, 1),
        (f"RESTORE TABLE `{schema}`.`clean` TO VERSION AS OF 0", 3, 2),
    ]
    assert shop.rows() == [[0, 1, 2], [3]]
    shop.undo(second)
    assert shop.rows() == [[0, 1], [2]]
    found = status(shop.spark, [schema])
    assert [(each.run_id, each.watermark) for each in found] == [(first, "1"), (first, None)]
    shop.run(3)
    assert shop.rows() == [[0, 1, 2], [3]]


@embedded
def test_the_tables_of_a_first_run_are_emptied(shop):
    first = shop.run(2)
    shop.undo(first)
    assert shop.rows() == [[], []]
    assert [each.statement for each in shop.undo(first)] == [None, None]
    shop.run(2)
    assert shop.rows() == [[0, 1], [2]]


@embedded
def test_runs_are_undone_newest_first(shop, schema):
    _, second, third = shop.run(1), shop.run(2), shop.run(3)
    with pytest.raises(DiagnosticError, match=f"changed since by run {third}"):
        shop.undo(second)
    shop.undo(third), shop.undo(second)
    assert shop.rows() == [[0], [1]]
    runs = history(shop.spark, [schema], limit=3)
    assert [run.run_id for run in runs[:2]] == [third, second]
    assert [[write.undone for write in run.writes] for run in runs] == [[True] * 2] * 2 + [
        [False] * 2
    ]
    assert [(write.mode, write.rows) for write in runs[0].writes] == [("append", 1), ("replace", 1)]


@embedded
def test_another_writers_commit_stops_it_before_any_table_changes(shop, spark, schema):
    shop.run(1)
    second = shop.run(2)
    spark.sql(f"INSERT INTO {schema}.clean VALUES (9)")
    with pytest.raises(DiagnosticError, match=r"PMMIG021.*clean has been changed since by another"):
        shop.undo(second)
    assert shop.rows() == [[0, 1, 9], [2]]
    assert [each.changed_since for each in status(spark, [schema])] == [True, False]


@embedded
def test_an_interrupted_undo_is_finished_by_repeating_it(shop, monkeypatch):
    shop.run(1)
    second, apply = shop.run(2), rollback._apply

    def interrupted(spark, reversal):
        apply(spark, reversal)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rollback, "_apply", interrupted)
        shop.undo(second)
    assert shop.rows() == [[0, 1], [1]]
    assert [each.statement is None for each in shop.undo(second)] == [True, False]
    assert shop.rows() == [[0], [1]]


@embedded
def test_compaction_is_no_obstacle_but_a_vacuum_can_be(shop, spark, schema):
    shop.run(1), shop.run(2)
    third = shop.run(3)
    CatalogTable(f"{schema}.clean").maintenance(spark).optimize()
    assert all(each.statement for each in shop.undo(third, dry_run=True))
    CatalogTable(f"{schema}.clean").maintenance(spark).vacuum(0, force=True)
    with pytest.raises(DiagnosticError, match="vacuumed"):
        shop.undo(third)
    assert shop.rows() == [[0, 1, 2], [3]]


@embedded
def test_an_unknown_run_or_schema_is_named(shop, spark):
    run_id = shop.run(1)
    for unknown in ("0123456789", run_id[:2]):
        with pytest.raises(DiagnosticError, match=f"PMMIG020: The run id '{unknown}'"):
            shop.undo(unknown)
    with pytest.raises(DiagnosticError, match="no schema nowhere"):
        history(spark, ["nowhere"])


@embedded
@pytest.mark.parametrize(("table", "rows"), [("total", [[0, 1], [0]]), ("clean", [[0], [2]])])
def test_a_table_that_was_dropped_and_made_anew_stops_it(shop, spark, schema, table, rows):
    shop.run(1)
    second = shop.run(2)
    spark.sql(f"DROP TABLE {schema}.{table}")
    spark.range(1).write.format("delta").saveAsTable(f"{schema}.{table}")
    with pytest.raises(DiagnosticError, match=f"{table} has been made anew"):
        shop.undo(second)
    assert shop.rows() == rows


@embedded
def test_a_table_that_was_emptied_and_refilled_stops_it(shop, spark, schema):
    first = shop.run(2)
    spark.sql(f"DELETE FROM {schema}.clean")
    spark.sql(f"INSERT INTO {schema}.clean VALUES (9)")
    with pytest.raises(DiagnosticError, match="clean has been changed since"):
        shop.undo(first)
    assert shop.rows() == [[9], [2]]


@embedded
def test_a_table_that_was_not_delta_before_is_not_emptied(shop, spark, schema):
    spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    spark.range(5).write.format("parquet").saveAsTable(f"{schema}.total")
    with pytest.raises(DiagnosticError, match="total was a parquet table"):
        shop.undo(shop.run(2))
    assert shop.rows() == [[0, 1], [2]]
