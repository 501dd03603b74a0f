import dataclasses
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pydantic
import pytest

from delta_plugin.pipelines import delta_to_postgres, polars_transform, postgres_to_delta
from etlantic import Code, DiagnosticError, QualityAction, QualityGate, Rule
from etlantic.sdk import expr
from tests.support.copies import lake_ids, lake_rows, refusal
from tests.support.object_store import s3_server
from tests.support.postgres import postgres_server

ORDERS = """CREATE TABLE orders (id bigserial, amount float8 DEFAULT 1, fx float8 DEFAULT 2,
    region text DEFAULT 'us', updated_at timestamptz DEFAULT now())"""


@pytest.fixture
def copy(db, lake):
    db.sql(ORDERS)

    def build(watermark_column="updated_at", url=db.url, location=lake, table="orders", **options):
        return postgres_to_delta(
            url, location, table=table, watermark_column=watermark_column, **options
        )

    return build


def insert(db, rows=1):
    db.sql(f"INSERT INTO orders (region) SELECT 'us' FROM generate_series(1, {rows})")


def test_each_run_takes_what_is_new_and_an_idle_one_commits_nothing(db, lake, copy):
    assert copy().run()["write"].materialization.rows == 0
    insert(db, 2)
    copy().run()
    insert(db)
    assert [copy().run()["write"].materialization.version for _ in range(2)] == [2, None]
    assert lake_ids(lake) == [1, 2, 3]


def test_a_late_commit_is_not_lost_by_time(db, lake, copy, writer):
    slow = writer()
    slow.execute("INSERT INTO orders DEFAULT VALUES")
    insert(db)
    assert Code.ROWS_HELD_BACK in [found.code for found in copy().run().diagnostics]
    slow.commit()
    copy().run()
    assert lake_ids(lake) == [1, 2]


def test_a_late_commit_is_not_lost_by_serial(db, lake, copy, writer):
    slow = writer()
    slow.execute("INSERT INTO orders DEFAULT VALUES")
    insert(db)
    threading.Timer(0.5, slow.commit).start()
    copy("id").run()
    assert lake_ids(lake) == [1, 2]


@pytest.mark.parametrize("column", ["updated_at", "id"])
def test_nothing_is_lost_or_repeated_under_busy_writers_and_rival_runs(
    db, lake, copy, writer, column
):
    done = threading.Event()

    def write(pause):
        connection = writer()
        while not done.is_set():
            connection.execute("INSERT INTO orders DEFAULT VALUES")
            time.sleep(pause)
            connection.commit()

    def copy_often():
        for _ in range(6):
            try:
                copy(column).run()
            except DiagnosticError as error:
                assert error.diagnostics[0].code is Code.CONCURRENT_RUN

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, pause) for pause in (0.001, 0.01, 0.03, 0.07)]
        try:
            [each.result() for each in [pool.submit(copy_often) for _ in range(2)]]
        finally:
            done.set()
        [each.result() for each in writers]
    copy(column).run()

    assert lake_ids(lake) == [int(id_) for (id_,) in db.sql("SELECT id FROM orders ORDER BY id")]


def test_a_date_is_copied_once_its_day_has_ended(db, lake, copy):
    # These zones are 26 hours apart, so the second is on a later day.
    db.sql(f"ALTER DATABASE {db.database} SET timezone = 'Etc/GMT+12'")
    db.sql("ALTER TABLE orders ADD day date DEFAULT current_date")
    for _ in range(2):
        insert(db)
        copy("day").run()
    db.sql(f"ALTER DATABASE {db.database} SET timezone = 'Etc/GMT-14'")
    copy("day").run()
    copy("day").run()
    assert lake_ids(lake) == [1, 2]


def test_a_wall_clock_column_is_read_in_the_databases_zone(db, lake, copy):
    db.sql(f"ALTER DATABASE {db.database} SET timezone = 'America/Phoenix'")
    db.sql("ALTER TABLE orders ADD local timestamp DEFAULT now()")
    for _ in range(2):
        insert(db)
        copy("local").run()
    assert lake_ids(lake) == [1, 2]


@pytest.mark.parametrize(
    ("value", "words"), [("NULL", "have a null 'updated_at'"), ("'2001-01-01'", "below the bound")]
)
def test_a_row_that_no_bound_would_select_stops_the_run(db, lake, copy, value, words):
    db.sql(f"INSERT INTO orders (updated_at) VALUES ({value})")
    copy().run()
    copy().run()
    db.sql(f"INSERT INTO orders (updated_at) VALUES ({value})")
    assert words in refusal(copy().run)
    copy().refresh()
    copy().run()
    assert lake_ids(lake) == [1, 2]


def test_without_the_privilege_it_says_what_to_grant_or_choose(db, lake, copy):
    role = f"reader_{db.database}"
    db.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{db.password}'; GRANT SELECT ON orders TO {role}")
    insert(db)
    url = replace(db, user=role).url
    message = refusal(copy(url=url).run)
    assert f'GRANT pg_read_all_stats TO "{role}"' in message
    assert "lag=" in message
    copy(url=url, lag=timedelta(0)).run()
    assert lake_ids(lake) == [1]


def test_a_replica_is_read_only_with_a_stated_lag(lake, copy):
    with postgres_server(replica_of=f"{ORDERS}; INSERT INTO orders DEFAULT VALUES") as replica:
        assert "a replica cannot see" in refusal(copy(url=replica.url).run)
        copy(url=replica.url, lag=timedelta(0)).run()
    assert lake_ids(lake) == [1]


def test_keys_give_a_mirror(db, lake, copy):
    insert(db, 2)
    copy(keys=["id"]).run()
    db.sql(
        "UPDATE orders SET amount = 9, updated_at = now() WHERE id = 1;"
        "INSERT INTO orders (updated_at) VALUES (NULL)"
    )
    copy(keys=["id"]).run()
    assert [(row["id"], row["amount"]) for row in lake_rows(lake)] == [(1, 9), (2, 1), (3, 1)]


@polars_transform
def enrich(df):
    return df.with_columns((pl.col("amount") * pl.col("fx")).alias("usd"))


@dataclasses.dataclass
class OrderRow:
    id: int
    amount: float
    usd: float


class OrderModel(pydantic.BaseModel):
    id: int
    usd: float | None


@pytest.mark.parametrize(
    ("transform", "output_schema"),
    [
        (enrich, OrderRow),
        (
            lambda batch: batch.append_column("usd", pc.multiply(batch["amount"], batch["fx"])),
            OrderModel,
        ),
        (
            lambda batch: pl.from_arrow(batch).with_columns(usd=pl.col("amount") * 2),
            pa.schema({"usd": pa.float64()}),
        ),
    ],
)
def test_filters_columns_transforms_and_schemas(db, lake, copy, transform, output_schema):
    db.sql("INSERT INTO orders (region, amount) VALUES ('us', 101), ('us', 5), ('eu', 500)")
    chosen = {
        "filters": "region = 'us' AND amount > 100 -- large",
        "columns": ["id", "amount", "fx"],
    }
    for _ in range(2):
        copy(
            **chosen, pipeline_id="orders-us", transform=transform, output_schema=output_schema
        ).run()
    assert lake_rows(lake) == [{"id": 1, "amount": 101, "fx": 2, "usd": 202}]
    assert "other filters" in refusal(copy(transform=transform).run)


def test_a_batch_that_breaks_a_schema_is_named_and_nothing_lands(db, lake, copy):
    insert(db)
    assert "input_schema: the column 'usd' is missing" in refusal(copy(input_schema=OrderRow).run)
    db.sql("UPDATE orders SET amount = NULL")
    assert "'amount' has 1 nulls" in refusal(copy(transform=enrich, output_schema=OrderRow).run)
    assert not Path(lake, "_delta_log").exists()


def test_polars_shares_the_batchs_buffers():
    batch = pa.record_batch({"id": range(1000)})
    same = polars_transform(lambda df: df)(batch)
    assert same["id"].chunk(0).buffers()[1].address == batch["id"].buffers()[1].address


def test_the_slow_path_warns_and_takes_rows(db, lake, copy):
    insert(db)
    with pytest.warns(UserWarning, match="slow_path"):
        pipe = copy(
            transform=lambda batch: [{"id": row["id"] * 7} for row in batch.to_pylist()],
            slow_path=True,
        )
    pipe.run()
    assert lake_ids(lake) == [7]


def test_a_gate_judges_the_rows(db, lake, copy):
    insert(db, 3)
    gate = QualityGate(rules=(Rule("late", expr.col("id") > 1),), on_failure=QualityAction.drop())
    assert copy(quality=gate).run()["quality"].validation.invalid_records == 1
    assert lake_ids(lake) == [2, 3]


VALUES = {
    "numeric(18,6)": "3000000000.000007",
    "numeric": "123456789012345678901234567890123456789012.000000000000000001",
    "uuid": "0e37df36-f698-11e6-8dd4-cb9ced3df976",
    "json": '{"b": 12345678901234567890123,  "a": 1}',
    "jsonb": '{"a": 1.10}',
    "int[]": "{1,NULL}",
    "numeric(5,2)[]": "{1.25}",
    "uuid[]": "{0e37df36-f698-11e6-8dd4-cb9ced3df976}",
    "bytea": r"\x00ff",
    "timestamp": "0001-01-01 00:00:00.000001",
    "timestamptz": "2024-11-03 06:30:00.999999+00",
    "interval": "1 year 2 mons -3 days +04:05:06.000007",
    "time": "23:59:59.999999",
    "float8": "NaN",
    "real": "0.1",
    "char(4)": "ab",
    "varchar(9)": 'é"; --',
    "inet": "192.0.2.1/24",
    "money": "12.34",
    "smallint": "-32768",
    "date": "9999-12-31",
}


def test_values_and_odd_names_survive_the_way_there_and_back(db, lake):
    columns = ", ".join(f'"C""{index}" {type_}' for index, type_ in enumerate(VALUES))
    row = ", ".join(f"$${value}$$" for value in VALUES.values())
    db.sql(f"""CREATE SCHEMA "a b"; CREATE TABLE "a b"."x;.y" (id int, {columns});
        INSERT INTO "a b"."x;.y" VALUES (1, {row}); INSERT INTO "a b"."x;.y" VALUES (2);
        CREATE TABLE back (LIKE "a b"."x;.y")""")

    postgres_to_delta(db.url, lake, table='a b."x;.y"', watermark_column="id").run()
    delta_to_postgres(lake, db.url, table="back").run()

    assert db.sql("SELECT * FROM back ORDER BY id") == db.sql(
        'SELECT * FROM "a b"."x;.y" ORDER BY id'
    )


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("timestamptz", "infinity"),
        ("date[]", "{-infinity}"),
        ("int[]", "{{1},{2}}"),
        ("numeric(5,2)", "NaN"),
    ],
)
def test_what_cannot_be_stored_is_refused_by_column(db, copy, type_, value):
    db.sql(f"ALTER TABLE orders ADD odd {type_}; INSERT INTO orders (odd) VALUES ('{value}')")
    assert "'odd' of \"orders\" holds" in refusal(copy().run)


def test_bad_input_is_named_and_the_password_appears_nowhere(db, lake, copy):
    insert(db)
    texts = [
        copy().plan().to_json(),
        copy().run().to_json(),
        copy().profile.to_json(),
        repr(copy()),
    ]
    texts += [path.read_text() for path in Path(lake).rglob("*.json")]
    wrong = (
        {"table": "ordres"},
        {"watermark_column": "updated"},
        {"filters": "nonsense ("},
        {"url": replace(db, port=1).url},
    )
    errors = [refusal(copy(location=f"{lake}2", **each).run) for each in wrong]

    for words, error in zip(
        ("ordres", "Did you mean 'updated_at'", "syntax error", "127.0.0.1:1"), errors, strict=True
    ):
        assert words in error
    assert db.password not in json.dumps([texts, errors])


def test_a_progress_bar_counts_the_rows(db, copy, capsys):
    insert(db, 1500)
    copy(progress=True).run()
    assert "1,500 of 1,500 rows" in capsys.readouterr().err


def test_two_writers_to_s3_land_each_row_once_and_it_copies_back(db, copy, tmp_path):
    location = "s3://lake/orders"
    with s3_server(tmp_path) as options:
        for _ in range(2):  # Once creating the table, once appending.
            insert(db, 2)
            meeting = threading.Barrier(2, timeout=60)
            pipe = copy(
                location=location,
                storage_options=options,
                transform=lambda b, m=meeting: (m.wait(), b)[1],
            )
            with ThreadPoolExecutor(2) as pool:
                runs = [pool.submit(pipe.pipeline.run, pipe.profile) for _ in range(2)]
            assert sorted(run.result().success for run in runs) == [False, True]
            delta_to_postgres(location, db.url, table="back", storage_options=options).run()
        assert lake_ids(location, storage_options=options) == [1, 2, 3, 4]
    assert db.sql("SELECT count(*), count(DISTINCT id) FROM back") == [("4", "4")]


def test_no_connection_outlives_a_run(db, copy):
    insert(db)
    pipe = copy()
    pipe.run()
    others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    query = f"SELECT count(*) FROM {others} AND backend_type = 'client backend'"
    # The server takes a moment to end a session that its client has closed.
    assert any(db.sql(query) == [("0",)] for _ in range(50))
