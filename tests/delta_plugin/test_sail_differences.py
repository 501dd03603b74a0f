"""Where Sail answers otherwise than Spark 3.5. `docs/embedded.md` lists the same cases.

A failure here after an upgrade of Sail means that the page needs a change.
"""

import math

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from tests.support.sessions import ROOT

pytestmark = pytest.mark.only("embedded", "classic")

THIRDS = "(SELECT avg(CAST(v AS DECIMAL(10, 2))) FROM VALUES (1), (2), (2) t(v))"
WIDE = "CAST(1 AS DECIMAL(38, 10))"
# The function that the page names, an expression, Spark's answer and Sail's.
DIFFERENT = [
    ("round", "round(1.005D, 2)", "1.01", "1.0"),
    ("decimal(10,2)", "CAST(1.005D AS DECIMAL(10, 2))", "1.01", "1.00"),
    ("avg", THIRDS, "1.666667", "1.666666"),
    ("decimal(38,10)", f"typeof({WIDE} * {WIDE})", "decimal(38,6)", "decimal(38,20)"),
    ("regexp_replace", "regexp_replace('aa', '(a)', '$1b')", "abab", ""),
    (r"\d", r"'٣' RLIKE '\\d'", "false", "true"),
    (r"\w", r"'é' RLIKE '\\w'", "false", "true"),
    ("^a$", r"'a\n' RLIKE '^a$'", "true", "false"),
    ("initcap", """initcap("o'neil")""", "O'neil", "O'Neil"),
    ("1e10", "1e10D", "1.0E10", "10000000000.0"),
    ("get_json_object", """get_json_object('{"a": {"b": 1}}', '$.a')""", '{"b":1}', '{"b": 1}'),
    (
        "timestamp_ntz",
        "string(TIMESTAMP_NTZ'2024-01-02 03:00:00')",
        "2024-01-02 03:00:00",
        "2024-01-02T03:00:00",
    ),
    ("date_trunc", "typeof(date_trunc('day', '2024-01-02'))", "timestamp", "timestamp_ntz"),
    ("1 HOUR", "DATE'2024-01-02' + INTERVAL 1 HOUR", "2024-01-02 01:00:00", "2024-01-02"),
    ("typeof", "typeof(IF(false, 1, 2L))", "bigint", "int"),
    ("datediff", "typeof(datediff(DATE'2024-01-02', DATE'2024-01-01'))", "int", "bigint"),
    ("date - date", "typeof(DATE'2024-01-02' - DATE'2024-01-01')", "interval day", "bigint"),
    ("percentile_approx", "(SELECT typeof(percentile_approx(1, 0.5)))", "int", "double"),
]
SAME = [
    ("CAST('a' AS INT)", None),
    ("CAST('2024-13-01' AS DATE)", None),
    ("1 / 0", None),
    ("100000 * 100000", "1410065408"),
    ("(SELECT sum(v) FROM VALUES (9223372036854775807L), (1L) t(v))", "-9223372036854775808"),
]


@pytest.fixture
def answer(spark, setup):
    if setup == "classic" and not spark.version.startswith("3."):
        spark.conf.set("spark.sql.ansi.enabled", "false")
    yield lambda expression: spark.sql(f"SELECT CAST({expression} AS STRING)").first()[0]
    if setup == "classic":
        spark.conf.unset("spark.sql.ansi.enabled")


@pytest.mark.parametrize(("topic", "expression", "on_spark", "on_sail"), DIFFERENT)
def test_known_difference(answer, setup, topic, expression, on_spark, on_sail):
    assert answer(expression) == (on_sail if setup == "embedded" else on_spark)
    assert topic in (ROOT / "docs" / "embedded.md").read_text()


@pytest.mark.parametrize(("expression", "expected"), SAME)
def test_ansi_is_off_as_in_spark_3_5(answer, expression, expected):
    assert answer(expression) == expected


@pytest.mark.only("embedded")
def test_cache_keeps_nothing(spark):
    tokens = spark.range(1).select(F.expr("uuid()")).cache()
    assert tokens.first() != tokens.first()


@pytest.mark.only("embedded")
@pytest.mark.parametrize(
    "write",
    [
        lambda rows, name: rows.write.format("delta").mode("append").saveAsTable(name),
        lambda rows, name: rows.writeTo(name).append(),
        "INSERT INTO {name} SELECT * FROM nan_rows",
        "-- again\ninsert overwrite table {name} select * from nan_rows",
        "MERGE INTO {name} t USING nan_rows s ON t.x = s.x WHEN NOT MATCHED THEN INSERT *",
        "CREATE TABLE {name} USING delta PARTITIONED BY (city) AS SELECT * FROM nan_rows",
    ],
)
def test_nan_that_the_session_wrote_to_a_table_is_read_and_found(spark, schema, write, request):
    rows = spark.createDataFrame([(1.0, "São 1%"), (math.nan, "São 1%")], "x double, city string")
    rows.coalesce(1).createOrReplaceTempView("nan_rows")
    request.addfinalizer(lambda: spark.catalog.dropTempView("nan_rows"))
    spark.sql(f"CREATE SCHEMA {schema}")
    name = f"{schema}.t"
    if not str(write).startswith("CREATE"):
        spark.sql(f"CREATE TABLE {name} (x double, city string) USING delta")

    write(rows.coalesce(1), name) if callable(write) else spark.sql(write.format(name=name))

    assert sorted(str(row.x) for row in spark.table(name).collect()) == ["1.0", "nan"]
    assert spark.table(name).where("x > 5").count() == 1


@pytest.mark.only("embedded")
@pytest.mark.parametrize(("other", "version"), [(math.nan, 1), (2.0, 0)])
def test_only_a_write_with_nan_takes_a_second_commit(spark, tmp_path, other, version):
    from deltalake import DeltaTable

    frame = spark.createDataFrame([(1.0,), (other,)], "x double")
    frame.coalesce(1).write.format("delta").save(str(tmp_path))
    found = [str(row.x) for row in spark.read.format("delta").load(str(tmp_path)).collect()]
    assert (found, DeltaTable(tmp_path).version()) == (["1.0", str(other)], version)


@pytest.mark.only("embedded")
def test_a_filter_finds_nan_in_a_file_that_another_writer_made(spark, tmp_path):
    import pyarrow as pa
    from deltalake import write_deltalake

    write_deltalake(tmp_path, pa.table({"x": [1.0, 2.0, math.nan]}))
    assert spark.read.format("delta").load(str(tmp_path)).where("x > 5").count() == 1


@pytest.mark.only("embedded")
def test_sql_text_reads_some_timestamps_in_utc(spark, tmp_path, request):
    spark.sql("SELECT TIMESTAMP'2024-01-02 02:00:00Z' ts").write.format("delta").save(str(tmp_path))
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    request.addfinalizer(lambda: spark.conf.set("spark.sql.session.timeZone", "UTC"))
    assert spark.read.format("delta").load(str(tmp_path)).select(F.hour("ts")).first()[0] == 21
    assert spark.sql(f"SELECT hour(ts) FROM delta.`{tmp_path}`").first()[0] == 2
    assert spark.sql("SELECT hour(timestamp_seconds(0))").first()[0] == 0


@pytest.mark.parametrize("value", ["'2024-01-02 03:04:05'", "DATE'2024-01-02'"])
def test_date_trunc_gives_a_timestamp(spark, value):
    frame = spark.sql(f"SELECT {value} AS at").select(F.date_trunc("day", "at").alias("day"))
    assert frame.dtypes == [("day", "timestamp")]
    assert frame.select(F.col("day").cast("string")).first()[0] == "2024-01-02 00:00:00"


@pytest.mark.only("embedded")
@pytest.mark.parametrize("expression", ["v LIKE '1%'", "m.k", "s > 0"])
def test_shorthands_that_sail_refuses(spark, expression):
    data = spark.sql("SELECT * FROM VALUES (1, map('k', 1), 'x') t(v, m, s)")
    with pytest.raises(PySparkException):
        data.selectExpr(expression).collect()
