from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlantic.sdk import Given
from tests.support.graphs import Bench, sink, source


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_timestamps_that_spark_wrote_to_parquet_read_as_instants(spark, tmp_path, zone):
    # The second falls in the hour that New York repeats.
    moments = [
        datetime(2024, 1, 1, 2, 0, 0, 7, UTC),
        datetime(2024, 11, 3, 6, 30, tzinfo=UTC),
        None,
    ]
    file = tmp_path / "part 0.parquet"
    table = pa.table({"at": moments})
    pq.write_table(table, file, use_deprecated_int96_timestamps=True, store_schema=False)
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        frame = spark.read.parquet(str(tmp_path))
        read = frame.selectExpr("unix_micros(at)", "hour(at)").collect()
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")

    assert frame.dtypes == [("at", "timestamp")]
    assert [row[0] for row in read] == table["at"].cast("int64").to_pylist()
    assert read[0][1] == (2 if zone == "UTC" else 21)


@pytest.mark.only("embedded")
def test_nan_in_a_parquet_file_is_neither_skipped_nor_changed(spark, tmp_path):
    pq.write_table(pa.table({"x": [1.0, float("nan")]}), tmp_path / "part.parquet")
    frame = spark.read.parquet(str(tmp_path))
    assert (frame.where("x > 5").count(), frame.where("isnan(x)").count()) == (1, 1)


@pytest.mark.only("embedded")
@pytest.mark.parametrize(("rows", "in_order"), [(0, False), (50_000, False), (50_000, True)])
def test_a_parquet_sink_is_one_file_that_keeps_a_sort(spark, tmp_path, rows, in_order):
    frame = spark.range(0, rows, 1, 4).selectExpr("-id AS id", "string(id) `a b`")
    given = Given("raw", frame.orderBy("id") if in_order else frame)
    assets, session = {"raw": given, "out": tmp_path / "out.parquet"}, {"session": spark}
    Bench(
        source(), sink("out", "raw"), assets=assets, engine="pyspark", engine_options=session
    ).ok()
    written = pq.read_table(tmp_path / "out.parquet")
    expected = [{"id": -n, "a b": str(n)} for n in reversed(range(rows))]
    assert (written if in_order else written.sort_by("id")).to_pylist() == expected


@pytest.mark.only("embedded")
def test_a_parquet_sink_keeps_types_and_survives_a_late_failure(spark, tmp_path):
    def write(*columns):
        given = Given("raw", spark.range(0, 200_000, 1, 4).selectExpr("id", *columns))
        assets, session = {"raw": given, "out": tmp_path / "out.parquet"}, {"session": spark}
        nodes = source(), sink("out", "raw")
        return Bench(*nodes, assets=assets, engine="pyspark", engine_options=session).run()

    columns = ("timestamp_seconds(id) t", "CAST(id AS decimal(10, 2)) `a.B`", "binary('a') b")
    write(*columns).raise_for_errors()
    late = write("IF(id < 199999, 'fine', raise_error('late')) AS note")
    assert "late" in str(late.diagnostics)
    written = pq.read_table(tmp_path / "out.parquet")
    assert (written.num_rows, written.column_names) == (200_000, ["id", "t", "a.B", "b"])
    assert written.schema.types[1:] == [
        pa.timestamp("us", "UTC"),
        pa.decimal128(10, 2),
        pa.binary(),
    ]
