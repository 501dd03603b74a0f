"""What a run reads of a table's history does not grow with it, and no row is lost for that."""

import pytest

from benchmarks.history import lengthen
from delta_plugin.ledger import WINDOW, Entry
from tests.sparkforge_compat.support import events, ids, ok, silver_only

embedded = pytest.mark.only("embedded")


@pytest.fixture
def commits_read(monkeypatch):
    seen, parse = [], Entry.of
    monkeypatch.setattr(Entry, "of", lambda info: seen.append(info["version"]) or parse(info))
    return seen


def loaded(spark, schema, **options):
    pipeline = silver_only(spark, schema, **options).to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 10))))
    return pipeline


@pytest.mark.only("embedded", "classic")
def test_other_writers_commits_are_not_read_through(spark, schema, table, commits_read):
    pipeline = loaded(spark, schema)
    lengthen(table("clean").folder, 5 * WINDOW)
    commits_read.clear()
    ok(pipeline.run_incremental(events(spark, (1, 10), (2, 11))))
    assert len(set(commits_read)) == WINDOW + 1
    assert table("clean").delta.transaction_version("etlantic") == 1
    assert ids(spark, f"{schema}.clean") == [1, 2]


@embedded
def test_a_record_under_maintenance_is_found_without_reading_what_came_before(
    spark, schema, table, commits_read
):
    pipeline = loaded(spark, schema)
    lengthen(table("clean").folder, 20 * WINDOW, repeat_record=True)
    lengthen(table("clean").folder, 2 * WINDOW, operation="OPTIMIZE")
    commits_read.clear()
    # Only the record can tell that the second row, which ties with the bound, is new.
    ok(pipeline.run_incremental(events(spark, (1, 10), (2, 10))))
    assert len(set(commits_read)) <= 4 * WINDOW + 1
    assert ids(spark, f"{schema}.clean") == [1, 2]


@embedded
def test_a_target_without_the_watermark_column_still_finds_its_buried_record(spark, schema, table):
    pipeline = loaded(spark, schema, rules={"id": []})
    lengthen(table("clean").folder, 10 * WINDOW)
    ok(pipeline.run_incremental(events(spark, (1, 10), (2, 11))))
    assert ids(spark, f"{schema}.clean") == [1, 2]


@embedded
def test_of_two_runs_that_start_under_other_writers_commits_one_wins(spark, schema, table):
    loaded(spark, schema)
    lengthen(table("clean").folder, 2 * WINDOW)
    source = events(spark, (1, 10), (2, 11))

    def overtaken(spark, bronze, silvers):
        lengthen(table("clean").folder, 1)
        ok(silver_only(spark, schema).to_pipeline().run_incremental(source))
        lengthen(table("clean").folder, 2 * WINDOW)
        return bronze

    report = silver_only(spark, schema, transform=overtaken).to_pipeline().run_incremental(source)
    assert "PMWRITE702" in str(report.errors)
    assert ids(spark, f"{schema}.clean") == [1, 2]
