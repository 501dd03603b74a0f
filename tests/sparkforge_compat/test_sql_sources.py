from datetime import date
from decimal import Decimal

import pytest
from pipeline_builder.errors import DataError, ExecutionError, ValidationError
from pipeline_builder.sql_source import JdbcSource, SqlAlchemySource, read_sql_source

from tests.sparkforge_compat.support import builder_for, codes, frame, ids, ok, same, total
from tests.support.postgres import free_port

RULES = {"id": ["not_null"], "day": []}
SPARK_4_FAILURE = "FAILED_JDBC.CONNECTION"


@pytest.fixture
def orders(postgres, schema):
    postgres.sql(
        f"""CREATE SCHEMA {schema};
        CREATE TABLE {schema}.orders (id int, day date, price numeric(6,2), at timestamp, n bigint);
        INSERT INTO {schema}.orders VALUES
            (1, '2026-01-01', 1.50, '2026-01-01 10:00', 9007199254740993),
            (2, '2026-01-02', NULL, NULL, NULL);
        CREATE SEQUENCE {schema}.reads"""
    )
    return f"{schema}.orders"


def jdbc(server, password=None, url=None, **what):
    login = {"user": server.user, "password": password or server.password}
    return JdbcSource(url or server.jdbc_url, login, driver="org.postgresql.Driver", **what)


def alchemy(server, password=None, **what):
    return SqlAlchemySource(
        server.url.replace(server.password, password or server.password), **what
    )


def with_silver(builder):
    return builder.add_silver_transform(
        name="clean", transform=same, rules=RULES, table_name="clean", watermark_col="day"
    ).to_pipeline()


def test_jdbc_gives_the_same_types_with_and_without_a_jvm(spark, postgres, orders):
    query = f"SELECT *, id / 3.0 AS third, 'a:b 5%'::text AS note FROM {orders} ORDER BY id"
    found = read_sql_source(jdbc(postgres, query=query), spark)
    types = "int date decimal(6,2) timestamp bigint decimal(38,18) string"
    assert [type_ for _, type_ in found.dtypes] == types.split()
    first = found.selectExpr("day", "price", "hour(at)", "n", "note").first()
    assert first == (date(2026, 1, 1), Decimal("1.50"), 10, 2**53 + 1, "a:b 5%")


def test_sqlalchemy_gives_the_types_of_pandas_and_loses_no_value(spark, postgres, schema, orders):
    found = read_sql_source(alchemy(postgres, table="orders", schema=schema), spark)
    types = ["bigint", "timestamp", "double", "timestamp", "bigint"]
    assert [type_ for _, type_ in found.dtypes] == types
    assert found.select("price", "n").orderBy("id").collect() == [(1.5, 2**53 + 1), (None, None)]


@pytest.mark.parametrize("make", [jdbc, pytest.param(alchemy, marks=pytest.mark.only("embedded"))])
def test_a_bronze_source_is_read_once_in_each_run(spark, postgres, schema, orders, make):
    source = make(postgres, query=f"SELECT id, day, nextval('{schema}.reads') AS n FROM {orders}")
    builder = builder_for(spark, schema)
    builder.with_bronze_sql_source(
        name="raw", sql_source=source, rules=RULES, incremental_col="day"
    )
    pipeline = with_silver(builder)
    report = ok(pipeline.run_initial_load())
    assert postgres.sql(f"SELECT last_value FROM {schema}.reads") == [("2",)]
    postgres.sql(f"INSERT INTO {orders} VALUES (3, '2026-01-03')")
    assert ok(pipeline.run_incremental()).silver_results["clean"]["rows_written"] == 1
    assert ids(spark, f"{schema}.clean") == [1, 2, 3]
    shown = f"{pipeline.plan().to_json()} {report.result.to_json()} {builder.bronze_steps}"
    assert postgres.password not in shown


@pytest.mark.parametrize("make", [jdbc, alchemy])
def test_a_refused_login_is_named_without_its_password(spark, postgres, schema, make):
    source = make(postgres, password="wrong-0ne", table="t")
    builder = builder_for(spark, schema)
    pipeline = with_silver(
        builder.with_bronze_sql_source(name="raw", sql_source=source, rules=RULES)
    )
    report = pipeline.run_initial_load()
    (error,) = report.errors
    assert f"127.0.0.1:{postgres.port}" in error
    assert "authentication failed" in error or SPARK_4_FAILURE in error
    assert "wrong-0ne" not in error and report.metrics.total_steps == 0
    assert not spark.catalog.databaseExists(schema)


def test_a_password_in_the_url_of_an_unreachable_database_stays_hidden(spark, postgres):
    url = f"jdbc:postgresql://127.0.0.1:{free_port()}/d?password=in-the-url"
    with pytest.raises(DataError, match=f"refused|{SPARK_4_FAILURE}") as caught:
        read_sql_source(jdbc(postgres, url=url, table="t"), spark)
    assert "in-the-url" not in str(caught.value) and caught.value.__context__ is None


@pytest.mark.only("embedded")
def test_a_given_frame_overrides_a_bronze_source(spark, postgres, schema):
    source = jdbc(postgres, table="absent")
    builder = builder_for(spark, schema)
    pipeline = with_silver(
        builder.with_bronze_sql_source(name="raw", sql_source=source, rules=RULES)
    )
    ok(pipeline.run_initial_load({"raw": frame(spark, [(7, "2026-01-01")], "id int, day date")}))
    assert ids(spark, f"{schema}.clean") == [7]


@pytest.mark.only("embedded")
def test_silver_and_gold_sources_are_written(spark, postgres, schema, orders):
    common = {"sql_source": jdbc(postgres, table=orders), "rules": RULES}
    builder = builder_for(spark, schema)
    builder.with_silver_sql_source(name="s", table_name="s", **common)
    pipeline = builder.with_gold_sql_source(name="g", table_name="g", **common).to_pipeline()
    ok(pipeline.run_initial_load())
    ok(pipeline.run_incremental())
    assert (ids(spark, f"{schema}.s"), ids(spark, f"{schema}.g")) == ([1, 1, 2, 2], [1, 2])
    assert spark.table(f"{schema}.s").columns == ["id", "day"]
    postgres.sql(f"DROP TABLE {orders}")
    failed = pipeline.run_initial_load()
    assert failed.failed_steps == 2 and ids(spark, f"{schema}.g") == [1, 2]


@pytest.mark.only("embedded")
def test_an_optional_source_that_is_absent_passes_and_keeps_its_table(spark, postgres, schema):
    source = alchemy(postgres, table="later", schema=schema)
    pipeline = (
        builder_for(spark, schema)
        .with_silver_sql_source(
            name="s", sql_source=source, table_name="s", rules={"id": ["positive"]}, optional=True
        )
        .add_gold_transform(name="g", transform=total, rules={"n": []}, table_name="g")
        .to_pipeline()
    )

    def run():
        report = ok(pipeline.run_initial_load())
        return codes(report.warnings), spark.table(f"{schema}.g").first().n

    assert run() == (["L16"], 0)
    postgres.sql(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.later AS SELECT 1 AS id")
    assert run() == ([], 1)
    postgres.sql(f"DROP TABLE {schema}.later")
    assert run() == (["L16"], 1)


@pytest.mark.only("embedded")
def test_a_source_is_checked_as_it_is_declared(spark):
    with pytest.raises(ValidationError, match="'table' or 'query'; got both"):
        JdbcSource("jdbc:x", {}, table="t", query="q")
    with pytest.raises(ValidationError, match="'url' or 'engine'; got neither"):
        SqlAlchemySource(table="t")
    with pytest.raises(ExecutionError, match="must be JdbcSource or SqlAlchemySource"):
        builder_for(spark, "s").with_bronze_sql_source(name="raw", sql_source="t", rules=RULES)


@pytest.mark.parametrize("make", [jdbc, alchemy])
def test_a_sparkless_session_reads_sources_too(postgres, orders, make):
    from sparkless import SparkSession

    source = make(postgres, query=f"SELECT id, at FROM {orders} ORDER BY id")
    found = read_sql_source(source, SparkSession.builder.getOrCreate()).collect()
    assert [(row["id"], row["at"] is None) for row in found] == [(1, False), (2, True)]


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("postgresql+psycopg://me:s3c@r?et@host:1/d", "postgresql+psycopg://host:1/d"),
        ("jdbc:postgresql://host/d?user=me@x&password=s3cret", "jdbc:postgresql://host/d"),
        ("jdbc:sqlserver://host:1;user=me;password={s3@cret}", "jdbc:sqlserver://host:1"),
        ("jdbc:oracle:thin:me/s3cret@host:1521/d", "jdbc:oracle:thin:host:1521/d"),
    ],
)
def test_an_address_has_no_credentials(url, address):
    assert JdbcSource(url, {}, table="t").address == address


@pytest.mark.only("embedded")
def test_a_sqlalchemy_query_keeps_dates_bytes_and_arrays(spark, postgres, orders):
    more = """'\\xff00'::bytea AS raw, ARRAY[1, 2] AS ids, '{"a": [true]}'::jsonb AS doc"""
    query = f"SELECT day, {more}, timestamptz '2026-01-01 10:00Z' AS at FROM {orders} WHERE id = 1"
    found = read_sql_source(alchemy(postgres, query=query), spark)
    types = ["date", "binary", "array<bigint>", "string", "timestamp"]
    assert [type_ for _, type_ in found.dtypes] == types
    assert found.first()[:4] == (date(2026, 1, 1), b"\xff\x00", [1, 2], '{"a": [true]}')


@pytest.mark.only("embedded")
def test_an_empty_sqlalchemy_table_keeps_its_types(spark, postgres, schema, orders):
    postgres.sql(f"DELETE FROM {orders}")
    found = read_sql_source(alchemy(postgres, table="orders", schema=schema), spark)
    types = ["bigint", "timestamp", "double", "timestamp", "bigint"]
    assert [type_ for _, type_ in found.dtypes] == types


@pytest.mark.only("embedded")
@pytest.mark.parametrize("percent", ["%", "%%"])
def test_a_percent_sign_in_a_sqlalchemy_query_may_be_single_or_doubled(spark, postgres, percent):
    query = f"SELECT 7 {percent} 4 AS n WHERE 'ab' LIKE 'a{percent}'"
    assert read_sql_source(alchemy(postgres, query=query), spark).collect() == [(3,)]


@pytest.mark.only("embedded")
def test_a_missing_sqlite_file_is_named_and_not_made(spark, tmp_path):
    with pytest.raises(DataError, match=r"no database file .*typo\.db"):
        read_sql_source(SqlAlchemySource(f"sqlite:///{tmp_path}/typo.db", table="t"), spark)
    assert not list(tmp_path.iterdir())
